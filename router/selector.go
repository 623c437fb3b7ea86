package router

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/messages"
)

// selector is one thing that an inbox subscribed to: a topic or a pattern,
// narrowed by tags and publishers if there are any.
type selector struct {
	text    string
	topic   identity.Topic // zero for a pattern
	name    string         // of topic, if it was given by name
	pattern []string
	by      publisherFilter
	tags    []string
	start   messages.Start
	resume  inside.Positions // the topics that start elsewhere
	local   bool             // peers are not asked
}

func parseSelector(text string, tags []string) (selector, error) {
	if !strings.ContainsAny(text, "*>") {
		id, name, err := private.ParseTopic(text)
		if text = name; name == "" {
			text = id.String()
		}
		return selector{text: text, topic: id, name: name, tags: tags}, err
	}
	// A pattern obeys the rules for names once its wildcards are stood in for.
	segments := strings.Split(text, ".")
	plain := slices.Clone(segments)
	for i, segment := range segments {
		if segment == "*" || segment == ">" && i == len(segments)-1 {
			plain[i] = "_"
		} else if strings.ContainsAny(segment, "*>") {
			return selector{}, fmt.Errorf(`%w pattern %.80q: "*" must be a whole segment and ">" the whole last one, as in logs.*.disk or logs.>`, identity.ErrBadName, text)
		}
	}
	clean, err := identity.CleanName(strings.Join(plain, "."))
	if err != nil {
		return selector{}, fmt.Errorf("in the pattern %.80q, with _ for each wildcard: %w", text, err)
	}
	for i, segment := range strings.Split(clean, ".") {
		if segments[i] != "*" && segments[i] != ">" {
			segments[i] = segment
		}
	}
	return selector{text: strings.Join(segments, "."), pattern: segments, tags: tags}, nil
}

// watches reports whether the selector's topics are found through adverts.
func (s selector) watches() bool { return s.pattern != nil || len(s.tags) > 0 }

func (s selector) same(other selector) bool {
	return s.topic == other.topic && slices.Equal(s.pattern, other.pattern)
}

// covers reports whether the topic with that identity and name is selected, tags and publishers aside.
func (s selector) covers(id identity.Topic, name string) bool {
	switch {
	case s.pattern == nil:
		return s.topic == id
	case id.Owned:
		return s.text == ">" && len(s.tags)+len(s.by) > 0
	}
	more := name != ""
	for _, want := range s.pattern {
		if !more || want == ">" {
			return more
		}
		var segment string
		if segment, name, more = strings.Cut(name, "."); want != "*" && want != segment {
			return false
		}
	}
	return !more
}

func (s selector) matches(advert *messages.TopicAdvert) bool {
	tagged := func(tag string) bool { return slices.Contains(advert.Tags, tag) }
	return advert.State != messages.AdvertDeleted && s.covers(advert.Topic, advert.Name) &&
		(len(s.tags) == 0 || slices.ContainsFunc(s.tags, tagged)) && s.by.allows(advert.Publisher)
}

func texts(selectors []selector) []string {
	list := make([]string, len(selectors))
	for i, s := range selectors {
		list[i] = s.text
	}
	slices.Sort(list)
	return list
}
