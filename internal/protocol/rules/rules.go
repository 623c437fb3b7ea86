// Package rules checks a node's rules for topics, and finds the one that applies to a topic.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// Max is how many rules a node can have.
	Max = 1024
	// MaxCopies is the most copies that a rule or a publish can ask for.
	MaxCopies = 256
	// everything is the match of all topics, owned ones too.
	everything = ">"
)

// Set is a node's rules, in order. The zero value has none. Adding to one leaves its copies as they were.
type Set struct {
	// ArchiveAll archives every topic, whatever the rules say.
	ArchiveAll bool

	rules []rule
}

type rule struct {
	engine.Rule
	// topic is zero if Match is a pattern, and name is empty unless it is a name.
	topic identity.Topic
	name  string
}

// Add checks some rules, and puts them after the others. The error names the first that is wrong.
func (s *Set) Add(rules ...engine.Rule) error {
	if count := len(s.rules) + len(rules); count > Max {
		return fmt.Errorf("%w: there are %d rules for topics, and a node takes at most %d; match several topics with a pattern", messages.ErrMalformed, count, Max)
	}
	all := slices.Clone(s.rules)
	for _, given := range rules {
		r, err := check(given)
		if i := slices.IndexFunc(all, func(earlier rule) bool { return err == nil && earlier.covers(&r) }); i >= 0 {
			err = fmt.Errorf("it would never apply, since %s matches all that it does and only the first match counts; put it before that one, or join the two", Label(i, all[i].Match))
		}
		if err != nil {
			return fmt.Errorf("%w: %s: %w", messages.ErrMalformed, Label(len(all), given.Match), err)
		}
		all = append(all, r)
	}
	s.rules = all
	return nil
}

// Label names the rule at an index, for an error.
func Label(index int, match string) string {
	if match == "" || private.Resembles(match) { // an invitation is a secret
		return fmt.Sprintf("rule %d for topics", index+1)
	}
	return fmt.Sprintf("rule %d for topics (%.80q)", index+1, match)
}

func check(given engine.Rule) (r rule, err error) {
	r.Rule = given
	switch {
	case r.Match == "":
		err = errors.New(`it has no match; give a topic's name or identity, or a pattern such as "sales.>"`)
	case r.RetainAge < 0 || r.RetainBytes < 0 || r.GapAfter < 0:
		err = errors.New("a limit or wait cannot be negative; leave it out for the node's own")
	case r.Copies < 0 || r.Copies > MaxCopies:
		err = fmt.Errorf("it asks for %d copies; ask for 1 to %d, or leave that out", r.Copies, MaxCopies)
	case strings.TrimSpace(r.Match) != r.Match:
		err = errors.New("its match starts or ends with a blank; remove that")
	case strings.Contains(r.Match, ","):
		err = errors.New("a match is no list; write a rule for each, or match a name that has a comma by the topic's identity")
	case slices.ContainsFunc(strings.Split(r.Match, "."), func(segment string) bool { return segment == "#" || segment == "+" }):
		err = errors.New(`"#" and "+" are no wildcards here; write "*" for one segment and ">" for the rest, or match such a name by the topic's identity`)
	case strings.ContainsAny(r.Match, "*>"):
		r.Match, err = pattern.Clean("pattern", r.Match)
	default:
		r.topic, r.name, err = private.ParseTopic(r.Match)
		r.Match = cmp.Or(r.name, r.topic.String())
	}
	return r, err
}

func (r *rule) matches(id identity.Topic, name string) bool {
	if !r.topic.IsZero() {
		return r.topic == id
	}
	return r.Match == everything || pattern.Covers(r.Match, name)
}

// covers reports whether r matches every topic that other does.
func (r *rule) covers(other *rule) bool {
	if !other.topic.IsZero() {
		return r.matches(other.topic, other.name)
	}
	// Read as a name, the other's "*" is matched only by a wildcard, as it should be. Its ">" must meet another.
	return r.topic.IsZero() && pattern.Covers(r.Match, other.Match) && (strings.HasSuffix(r.Match, ">") || !strings.HasSuffix(other.Match, ">"))
}

// For returns the rule that applies to a topic, whose Match is empty if none does. The name is empty for an owned topic.
func (s Set) For(id identity.Topic, name string) (found engine.Rule) {
	for i := range s.rules {
		if s.rules[i].matches(id, name) {
			found = s.rules[i].Rule
			break
		}
	}
	if s.ArchiveAll {
		found.Match, found.Archive = cmp.Or(found.Match, everything), true
	}
	return found
}

// Archives reports whether any topic may be archived.
func (s Set) Archives() bool {
	return s.ArchiveAll || slices.ContainsFunc(s.rules, func(r rule) bool { return r.Archive })
}

// MostBytes returns the largest RetainBytes.
func (s Set) MostBytes() (most int64) {
	for i := range s.rules {
		most = max(most, s.rules[i].RetainBytes)
	}
	return most
}

// Shown returns a result of For as status has it, which is nil for no rule.
func Shown(r engine.Rule) *engine.Rule {
	if r.Match == "" {
		return nil
	}
	return &r
}

// Selectors returns some that pick at least the topics that are archived.
func (s Set) Selectors() (selectors []wire.Selector) {
	if s.ArchiveAll {
		return []wire.Selector{{Pattern: everything, Owned: true}}
	}
	for _, r := range s.rules {
		if r.Archive && r.topic.IsZero() {
			selectors = append(selectors, wire.Selector{Pattern: r.Match, Owned: r.Match == everything})
		} else if r.Archive {
			selectors = append(selectors, wire.Selector{Topic: r.topic})
		}
	}
	return selectors
}
