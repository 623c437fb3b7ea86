package main

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type object = map[string]any

// openAPI flattens a description of the HTTP API, which the tests of internal/gateway/api hold to the code.
type openAPI struct {
	facts
	root object
}

func httpFacts(description []byte) (facts, error) {
	api := openAPI{facts: facts{}}
	if err := yaml.Unmarshal(description, &api.root); err != nil {
		return nil, fmt.Errorf("openapi.yaml: %w", err)
	}
	for path, methods := range api.resolve(api.root["paths"]) {
		for method, operation := range api.resolve(methods) {
			api.describe(strings.ToUpper(method)+" "+path, operation)
		}
	}
	for name, schema := range api.resolve(api.resolve(api.root["components"])["schemas"]) {
		api.describe(name, schema)
	}
	return api.facts, nil
}

// resolve follows a reference, unless it is to a schema: those have lines of their own.
func (api openAPI) resolve(value any) object {
	found, _ := value.(object)
	if ref, ok := found["$ref"].(string); ok && !strings.Contains(ref, "/schemas/") {
		found = api.root
		for _, key := range strings.Split(ref, "/")[1:] {
			found = api.resolve(found[key])
		}
	}
	return found
}

// describe puts a value's plain attributes on one line, so that a new bound is a change.
func (api openAPI) describe(subject string, value any) {
	var attributes, required []string
	node := api.resolve(value)
	for key, value := range node {
		switch value := value.(type) {
		case object:
			api.describeChild(subject, key, value)
			if key == "requestBody" && api.resolve(value)["required"] == true {
				required = append(required, "a body")
			}
		case []any:
			if key == "x-extensible-enum" { // its values are promised as an enum's are
				api.add(subject, "enum")
				api.describeList(subject, "enum", value)
				continue
			}
			required = append(required, api.describeList(subject, key, value)...)
			if key == "enum" {
				attributes = append(attributes, key)
			}
		default:
			if !slices.Contains([]string{"description", "summary", "example", "name"}, key) {
				attributes = append(attributes, fmt.Sprint(key, "=", strings.TrimPrefix(fmt.Sprint(value), "#/components/schemas/")))
			}
		}
	}
	slices.Sort(attributes)
	slices.Sort(required)
	if len(attributes) > 0 || len(node) == 0 {
		api.add(subject, "%s%s", strings.Join(attributes, " "), needing(required))
	}
}

func (api openAPI) describeChild(subject, key string, child object) {
	switch key {
	case "properties":
		for name, property := range child {
			api.describe(subject+"."+name, property)
		}
	case "responses", "content", "headers":
		for name, entry := range child {
			api.describe(subject+" "+name, entry)
		}
	case "schema":
		api.describe(subject, child)
	default:
		api.describe(subject+" "+key, child)
	}
}

// describeList returns the parameters in it that are required.
func (api openAPI) describeList(subject, key string, items []any) (required []string) {
	for _, item := range items {
		node := api.resolve(item)
		switch {
		case key == "parameters":
			api.describe(fmt.Sprint(subject, " ?", node["name"]), node)
			if node["required"] == true {
				required = append(required, fmt.Sprint(node["name"]))
			}
		case node != nil:
			api.describe(subject+" "+key, node)
		default:
			api.add(subject, "%s %v", key, item)
		}
	}
	return required
}
