package token

import (
	"slices"
	"strings"

	"github.com/hearsay/hearsay/internal/format/pattern"
)

// Right is what a token may do on one topic, or on all those of a pattern. Keep it to check many keys.
type Right struct {
	token  *Token
	action string // with its topics
	whole  bool
	keys   []string
}

// Publishing returns the right to publish, put, delete, request and reply on a topic. It fails if the token has none, for any key.
func (t *Token) Publishing(topic string) (Right, error) {
	return t.right(t.publish, "publish on", "--publish", topic)
}

// Reading is Publishing for the right to read events and values. One entry of the scope must cover the whole of a pattern.
func (t *Token) Reading(topic string) (Right, error) {
	return t.right(t.subscribe, "read", "--subscribe", topic)
}

func (t *Token) right(rules []rule, verb, flag, text string) (Right, error) {
	if err := t.Err(); err != nil {
		return Right{}, err
	}
	asked, err := parseTopics(text)
	if err != nil {
		return Right{}, err
	}
	r := Right{token: t, action: verb + " " + asked.String()}
	for _, rule := range rules {
		if rule.contains(asked) {
			r.whole, r.keys = r.whole || rule.key == "", append(r.keys, rule.key)
		}
	}
	switch {
	case len(rules) == 0:
		return Right{}, t.Refuse("%s, or any other topic; use one that was made with %s", r.action, flag)
	case len(r.keys) == 0:
		return Right{}, t.Refuse("%s; keep within %.300q, or use one that was made with %s for it", r.action, rules, flag)
	case r.whole:
		r.keys = nil
	}
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	return r, nil
}

// Keys returns the keys and patterns that the right is limited to, or nil if it is for the whole topic.
func (r Right) Keys() []string { return slices.Clone(r.keys) }

// Covers reports whether a key or a pattern, in its usual form, is within the right. It counts no refusal.
func (r Right) Covers(key string) bool {
	return r.whole || key != "" && slices.ContainsFunc(r.keys, func(allowed string) bool { return pattern.Contains(allowed, key) })
}

// Check refuses a key or a pattern that is beyond the right, and any once the token has ended.
// The empty key stands for an event that has none, and so only a right to the whole topic covers it.
func (r Right) Check(key string) (err error) {
	if err := r.token.Err(); err != nil || r.whole {
		return err
	}
	if key == "" {
		return r.token.Refuse("%s as a whole, or with no key; keep to the keys %.300s", r.action, strings.Join(r.keys, " "))
	}
	key, err = pattern.Clean("key", key)
	if err != nil || r.Covers(key) {
		return err
	}
	return r.token.Refuse("%s with the key %s; keep to the keys %.300s", r.action, key, strings.Join(r.keys, " "))
}

// Reads reports whether the scope has all of a name or a pattern with a key or a pattern of keys, both in their usual form.
// The empty key is as for Check. It is quick enough for each event. Like Knows, it counts no refusal, and does not ask whether the token has ended.
func (t *Token) Reads(topic, key string) bool {
	return slices.ContainsFunc(t.subscribe, func(r rule) bool {
		return (r.key == "" || pattern.Contains(r.key, key)) && r.contains(topics{pattern: topic})
	})
}

// Knows reports whether the scope has anything of a topic, given by name or identity, and so whether a list may show it.
func (t *Token) Knows(topic string) bool {
	asked, err := parseTopics(topic)
	covers := func(r rule) bool { return r.contains(asked) }
	return err == nil && (slices.ContainsFunc(t.publish, covers) || slices.ContainsFunc(t.subscribe, covers))
}
