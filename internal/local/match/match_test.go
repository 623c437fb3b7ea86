package match

import (
	"slices"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

func TestPatterns(t *testing.T) {
	names := []string{"a", "a.b", "a.c", "A.b", "a.b.c", "ab.c", "\u00e9.b"}
	for pattern, want := range map[string][]string{
		"*":         {"a"},
		">":         names,
		"a.*":       {"a.b", "a.c"},
		"a.>":       {"a.b", "a.c", "a.b.c"},
		"*.c":       {"a.c", "ab.c"},
		"*.b.>":     {"a.b.c"},
		"*.*.*.*":   nil,
		"e\u0301.*": {"\u00e9.b"},
	} {
		s, err := Parse(pattern, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.Covers(identity.Topic{}, name) })
		if !slices.Equal(got, want) || s.Covers(identity.Topic{Owned: true}, "") {
			t.Errorf("%q matches %q, want %q and no owned topic", pattern, got, want)
		}
	}
}
