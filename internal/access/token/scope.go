package token

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

const (
	// maxRules is the most entries in each of a Scope's lists.
	maxRules      = 64
	maxQueueBytes = 128
)

// Scope is what a token may do.
//
// An entry of Publish or Subscribe is a topic's name, a pattern or an identity, and then perhaps a space and
// a key or a pattern of keys. Nothing else holds a space. A pattern covers named topics only.
type Scope struct {
	Publish   []string `json:"publish,omitempty"`
	Subscribe []string `json:"subscribe,omitempty"`
	// Queues are those that it may work on. A worker takes jobs from all others, so the right to read is not enough.
	Queues []string `json:"queues,omitempty"`
}

// parse checks the scope, and puts its entries in their usual form.
func (s *Scope) parse() (publish, subscribe []rule, err error) {
	switch {
	case len(s.Publish)+len(s.Subscribe) == 0:
		return nil, nil, malformed("the token would allow nothing; give it something to publish or subscribe to")
	case max(len(s.Publish), len(s.Subscribe), len(s.Queues)) > maxRules:
		return nil, nil, malformed("a token has at most %d entries each for publishing, subscribing and queues; use patterns", maxRules)
	case len(s.Queues) > 0 && len(s.Subscribe) == 0:
		return nil, nil, malformed("a worker must be able to read its jobs; let the token subscribe to the queue's topics")
	}
	for _, name := range s.Queues {
		if name == "" || len(name) > maxQueueBytes || !record.IsText(name) || strings.HasPrefix(name, ownPrefix) {
			return nil, nil, malformed("the queue's name %.80q must be 1 to %d bytes of UTF-8 with no control characters, and not start with %q", name, maxQueueBytes, ownPrefix)
		}
	}
	s.Queues = slices.Clone(s.Queues)
	publish, s.Publish, err = parseRules(s.Publish)
	if err == nil {
		subscribe, s.Subscribe, err = parseRules(s.Subscribe)
	}
	return publish, subscribe, err
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", messages.ErrMalformed, fmt.Sprintf(format, args...))
}

// rule is one entry of a scope. With no key it covers all events, those that have none too.
type rule struct {
	topics
	key string
}

func parseRules(texts []string) (rules []rule, clean []string, err error) {
	for _, text := range texts {
		r, err := parseRule(text)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(rules, r) {
			rules, clean = append(rules, r), append(clean, r.String())
		}
	}
	return rules, clean, nil
}

func parseRule(text string) (r rule, err error) {
	topic, key, keyed := strings.Cut(text, " ")
	r.topics, err = parseTopics(topic)
	switch {
	case err != nil || !keyed:
	case key == "" || strings.Contains(key, " "): // an empty variable in a script must not widen a scope
		err = malformed("%.80q is no topic and key; write a topic, one space and a key, as in 'readings site7.>', or the topic alone", text)
	default:
		r.key, err = pattern.Clean("key", key)
	}
	return r, err
}

func (r rule) String() string {
	if r.key == "" {
		return r.topics.String()
	}
	return r.topics.String() + " " + r.key
}

// topics is a name or a pattern, or else an identity.
type topics struct {
	pattern string
	id      identity.Topic
}

func parseTopics(text string) (t topics, err error) {
	switch {
	case private.Resembles(text) || identity.IsTopicIdentity(text):
		t.id, _, err = private.ParseTopic(text)
	case strings.ContainsAny(text, "*>"):
		t.pattern, err = pattern.Clean("pattern", text)
	default:
		t.pattern, err = identity.CleanName(text)
	}
	return t, err
}

func (t topics) String() string {
	if t.pattern != "" {
		return t.pattern
	}
	return t.id.String()
}

// contains reports whether all of other is among t. A pattern does not contain an identity, which does not tell its name.
func (t topics) contains(other topics) bool {
	switch {
	case t.pattern != "" && other.pattern != "":
		return pattern.Contains(t.pattern, other.pattern)
	case t.id.Owned || other.id.Owned:
		return t.id == other.id
	}
	id := t.identity()
	return !id.IsZero() && id == other.identity()
}

// identity is zero for a pattern. It is slow for a name.
func (t topics) identity() identity.Topic {
	if t.pattern == "" {
		return t.id
	}
	id, _, _ := identity.NamedTopic(t.pattern)
	return id
}
