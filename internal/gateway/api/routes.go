package api

import (
	"bytes"
	_ "embed" // for the OpenAPI file
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const prefix = "/v1/"

//go:embed openapi.yaml
var openAPI []byte

// A route is one operation. Its handler returns what to send as JSON, or nil if it has responded itself.
type route struct {
	method, path string
	// params are the query parameters that it takes. Any other is refused.
	params  string
	handler func(*Server, *call) (any, error)
}

const publishParams = "topic tag ttl local replicas timeout"

var routes = []route{
	{"GET", "/v1/status", "", (*Server).status},
	{"GET", "/v1/health", "", (*Server).health},
	{"GET", "/v1/metrics", "", (*Server).serveMetrics},
	{"GET", "/v1/openapi.yaml", "", (*Server).specification},
	{"POST", "/v1/publish", publishParams, (*Server).publish},
	{"POST", "/v1/batch", publishParams + " format", (*Server).batch},
	{"GET", "/v1/subscribe", "topic tag publisher from after count format name skip_own max_events max_bytes overflow durable wait group replies max_unacked observer", (*Server).subscribe},
	{"GET", "/v1/subscription", "subscription", (*Server).subscriptionStats},
	{"POST", "/v1/ack", "subscription delivery through flush", (*Server).ack},
	{"POST", "/v1/request", "topic timeout", (*Server).request},
	{"POST", "/v1/reply", "subscription delivery", (*Server).reply},
	{"GET", "/v1/topics", "", (*Server).topics},
	{"POST", "/v1/topics", "tag private", (*Server).createTopic},
	{"DELETE", "/v1/topics", "topic", (*Server).deleteTopic},
	{"DELETE", "/v1/log", "topic", (*Server).forgetTopic},
	{"GET", "/v1/invitation", "topic", (*Server).invitation},
	{"POST", "/v1/join", "", (*Server).joinTopic},
	{"POST", "/v1/grant", "topic publisher", (*Server).grant},
	{"POST", "/v1/revoke", "topic publisher last_seq", (*Server).revoke},
	{"GET", "/v1/peers", "", (*Server).peers},
	{"POST", "/v1/peers", "addr", (*Server).addPeer},
	{"DELETE", "/v1/peers", "id", (*Server).removePeer},
	{"GET", "/v1/nodes", "", (*Server).nodes},
	{"DELETE", "/v1/nodes", "node", (*Server).forgetNode},
	{"GET", "/v1/nodes/watch", "", (*Server).watchNodes},
	{"GET", "/v1/durables", "", (*Server).durables},
	{"DELETE", "/v1/durables", "name", (*Server).removeDurable},
	{"GET", "/v1/export", "topic", (*Server).export},
	{"POST", "/v1/import", "", (*Server).importHistory},
}

// done is the result of an operation that has nothing to say.
type done struct{}

// register matches methods itself: the mux would refuse in plain text, and would take HEAD for GET.
func (s *Server) register() {
	byPath := map[string][]route{}
	for _, r := range routes {
		byPath[r.path] = append(byPath[r.path], r)
	}
	for path, choices := range byPath {
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { s.dispatch(w, r, choices) })
	}
	notFound := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, refuse(http.StatusNotFound, "not_found", "there is nothing at %.80q; /v1/openapi.yaml lists the routes", r.URL.Path))
	})
	s.mux.Handle(prefix, notFound)
	if s.options.Pages == nil {
		s.mux.Handle("/", notFound)
	} else {
		s.mux.Handle("/", s.options.Pages)
	}
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, choices []route) {
	w.Header().Set("Cache-Control", "no-store")
	i := slices.IndexFunc(choices, func(choice route) bool { return choice.method == r.Method })
	if i < 0 {
		var methods []string
		for _, choice := range choices {
			methods = append(methods, choice.method)
		}
		w.Header().Set("Allow", strings.Join(methods, ", "))
		writeError(w, r, refuse(http.StatusMethodNotAllowed, "wrong_method", "%s takes %s", choices[0].path, strings.Join(methods, " or ")))
		return
	}
	var result any
	c, err := newCall(w, r, strings.Fields(choices[i].params))
	if err == nil {
		result, err = choices[i].handler(s, c)
	}
	switch {
	case err != nil:
		writeError(w, r, err)
	case result != nil:
		writeJSON(w, http.StatusOK, result)
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		writeJSON(w, http.StatusInternalServerError, errorBody{describe(err)})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // it fails only if the client has gone
}

func (s *Server) specification(c *call) (any, error) {
	c.w.Header().Set("Content-Type", "application/yaml")
	_, _ = c.w.Write(openAPI)
	return nil, nil
}
