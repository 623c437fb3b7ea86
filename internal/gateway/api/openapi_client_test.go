package api

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// These tests hold the OpenAPI file to what a generated client does with it.

// defaults returns what a client sends for an operation when its caller sets nothing.
func (s spec) defaults(method, path string) url.Values {
	query := url.Values{}
	params, _ := s.at(s.root, "paths", path, strings.ToLower(method))["parameters"].([]any)
	for _, param := range params {
		if value, ok := s.at(param, "schema")["default"]; ok {
			query.Set(s.at(param)["name"].(string), fmt.Sprint(value))
		}
	}
	return query
}

func TestTheOpenAPIDefaultsAreAccepted(t *testing.T) {
	f, s := start(t, Options{}), loadSpec(t)
	f.publish("a", "1")
	position := f.subscribe("topic=a&from=start").expect("1").Position
	replier, err := f.node.Subscribe(f.ctx, "ask")
	f.check(err)
	go func() {
		if request, err := replier.Next(f.ctx); err == nil {
			_ = request.Reply(f.ctx, nil)
		}
	}()
	publishes := []string{"topic=a", "topic=a&local=true", "topic=a&replicas=0&local=false"}
	tries := map[string][]string{
		"POST /v1/publish": publishes, "POST /v1/batch": publishes, "POST /v1/request": {"topic=ask"},
		"PUT /v1/value": {"topic=v&key=k"}, "DELETE /v1/value": {"topic=v&key=other"}, "GET /v1/values": {"topic=v"},
		"GET /v1/subscribe": {"topic=a", "tag=x", "topic=a&after=" + position, "topic=a&group=g", "topic=a&replies=true", "topic=a&durable=d"},
	}
	for _, r := range routes {
		route, defaults := r.method+" "+r.path, s.defaults(r.method, r.path)
		if len(defaults) > 0 && tries[route] == nil {
			t.Errorf("%s has defaults, and this test does not try them", route)
		}
		for _, query := range tries[route] {
			f.succeed(route+"?"+query+"&"+defaults.Encode(), "2")
		}
	}
	f.subscribe("topic=a&from=now&after=" + position).expect("2")
	if got := f.refusal("GET /v1/subscribe?topic=a&from=start&after="+position, nil); got.Code != "invalid" {
		t.Errorf("two places to start got %+v", got)
	}
}

func TestNoResponseHasAClosedEnum(t *testing.T) {
	s := loadSpec(t)
	var visit func(where string, value any)
	visit = func(where string, value any) {
		switch value := value.(type) {
		case object:
			if value["enum"] != nil {
				t.Errorf("%s would make a client fail on a later release's value; use x-extensible-enum", where)
			}
			for key, child := range value {
				if key != "parameters" {
					visit(where+"."+key, child)
				}
			}
		case []any:
			for _, child := range value {
				visit(where, child)
			}
		}
	}
	visit("", s.root)
}
