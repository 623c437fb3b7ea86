package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/messages"
)

// maxKeyPatterns is the most keys and patterns that a subscription can name.
const maxKeyPatterns = 256

// Keys are the keys and patterns that a reader asked for, in order. An empty list allows every event, and any other only events with a key.
type Keys []string

// NewKeys cleans, sorts and checks a list.
func NewKeys(texts []string) (keys Keys, err error) {
	if len(texts) > maxKeyPatterns {
		return nil, fmt.Errorf("%w: a subscription names at most %d keys, and this one %d; use a pattern", messages.ErrMalformed, maxKeyPatterns, len(texts))
	}
	for _, text := range texts {
		clean, err := pattern.Clean("key", text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, clean)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// Allows reports whether an event with that key, or with none, was asked for.
func (k Keys) Allows(key string) bool {
	return len(k) == 0 || slices.ContainsFunc(k, func(want string) bool { return pattern.Covers(want, key) })
}

// Prefix returns the whole segments that all the keys that are allowed start with. For one key that is no pattern, it is that key.
func (k Keys) Prefix() (prefix string) {
	for i, pattern := range k {
		literal := pattern[:strings.IndexAny(pattern+"*", "*>")]
		if i == 0 {
			prefix = literal
		}
		for !strings.HasPrefix(literal, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	if len(k) > 1 {
		return prefix[:strings.LastIndexByte(prefix, '.')+1]
	}
	return prefix
}
