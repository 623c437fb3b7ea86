// Package docs holds the manual, and the tests that keep its Go true.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// words reads files with each stretch of white space as one blank, so that indentation does not count.
func words(t *testing.T, pattern string) map[string]string {
	names, _ := filepath.Glob(pattern)
	texts := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = strings.Join(strings.Fields(string(text)), " ")
	}
	return texts
}

func TestEachGoSnippetIsFromCodeThatRuns(t *testing.T) {
	var running strings.Builder
	for _, pattern := range []string{"example_test.go", "../example_test.go", "../*/example_test.go", "../examples/*/main.go"} {
		for _, text := range words(t, pattern) {
			running.WriteString(text)
		}
	}
	block, found := regexp.MustCompile("```go (.*?) ```"), 0
	for page, text := range words(t, "*.md") {
		for _, snippet := range block.FindAllStringSubmatch(text, -1) {
			if found++; !strings.Contains(running.String(), snippet[1]) {
				t.Errorf("%s has Go that is in no example; copy it from one, or add it to example_test.go:\n%s", page, snippet[1])
			}
		}
	}
	if found == 0 {
		t.Error("the manual has no Go")
	}
}
