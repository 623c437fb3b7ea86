package router

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// standing is what lets a durable reader take up new topics while it is away.
// PubSub stores its positions, but has no place for a pattern that matches nothing yet.
type standing struct {
	Patterns   []string          `json:"patterns"`
	Tags       []string          `json:"tags,omitempty"`
	Publishers []identity.Engine `json:"publishers,omitempty"`
	Beginning  bool              `json:"beginning,omitempty"`
	Time       time.Time         `json:"time,omitzero"`
	Since      time.Time         `json:"since,omitzero"`

	selectors []selector
}

func (s standing) start() messages.Start {
	return messages.Start{Beginning: s.Beginning, Time: s.Time, NowAsOf: s.Since}
}

func (s standing) same(other standing) bool {
	return slices.Equal(s.Patterns, other.Patterns) && slices.Equal(s.Tags, other.Tags) && slices.Equal(s.Publishers, other.Publishers)
}

func parseStanding(state []byte) (map[string]standing, error) {
	var saved map[string]standing
	var err error
	if state = bytes.TrimSpace(bytes.TrimPrefix(state, []byte("\ufeff"))); len(state) > 0 {
		err = json.Unmarshal(state, &saved)
	}
	all := map[string]standing{}
	for name, s := range saved {
		for _, pattern := range s.Patterns {
			parsed, parseErr := parseSelector(pattern, s.Tags)
			parsed.by = s.Publishers
			s.selectors, err = append(s.selectors, parsed), errors.Join(err, parseErr)
		}
		all[name] = s
	}
	if err != nil {
		return nil, fmt.Errorf("the saved patterns of durable readers are damaged: %w; restore them, or remove them and subscribe again", err)
	}
	return all, nil
}

// remember saves a durable reader's patterns, and returns where their topics
// start: where they did when the reader was new.
func (r *Router) remember(name string, selectors []selector, start messages.Start) (messages.Start, error) {
	selectors = slices.DeleteFunc(slices.Clone(selectors), func(s selector) bool { return !s.watches() })
	old, existed := r.standing[name]
	all := maps.Clone(r.standing)
	switch {
	case len(selectors) == 0 && !existed:
		return start, nil
	case len(selectors) == 0:
		delete(all, name)
		return start, r.setStanding(all)
	case existed:
		start = old.start()
	case len(all) >= maxSubscriptions:
		return start, r.limits.Refuse(limits.DurableReaders, "%d durable readers have patterns; remove some", len(all))
	case start == messages.Start{}:
		start.NowAsOf = time.Now()
	}
	s := standing{texts(selectors), selectors[0].tags, selectors[0].by, start.Beginning, start.Time, start.NowAsOf, selectors}
	if s.same(old) {
		return start, nil
	}
	all[name] = s
	return start, r.setStanding(all)
}

func (r *Router) setStanding(all map[string]standing) error {
	if r.save != nil {
		state, err := json.MarshalIndent(all, "", "  ")
		if err == nil {
			err = r.save(state)
		}
		if err != nil {
			return fmt.Errorf("cannot save the patterns of durable readers: %w", err)
		}
	}
	r.standing = all
	r.noteWatchers()
	return nil
}

// extendDurables gives a position on the advert's topic to the absent readers
// whose patterns match it, so that the node follows it for them.
func (r *Router) extendDurables(advert *messages.TopicAdvert) {
	for name, s := range r.standing {
		i := slices.IndexFunc(s.selectors, func(s selector) bool { return s.matches(advert) })
		if i < 0 || r.durables[name] != nil {
			continue
		}
		cursor, err := r.pubsub.OpenCursor(r.ctx, engine.CursorOptions{
			Topic: advert.Topic, Start: s.start(), Durable: name, Selector: s.selectors[i].text, Wake: func() {},
		})
		if err == nil {
			cursor.Close()
		} else if !errors.Is(err, engine.ErrTopicDeleted) && !r.closing.Load() {
			r.log.Warn("cannot follow a topic for a durable reader until it returns", "reader", name, "topic", advert.Topic, "error", err)
		}
	}
}
