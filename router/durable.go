package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// DurableReader describes a durable reader.
type DurableReader struct {
	Name string `json:"name"`
	// Patterns and Tags select its topics, if it has any. They go on doing so while it is away.
	Patterns []string       `json:"patterns"`
	Tags     []string       `json:"tags"`
	Topics   []DurableTopic `json:"topics"`
	// Publishers narrow Patterns and Tags to their topics.
	Publishers []identity.Engine `json:"publishers,omitempty"`
	// Lag is the number of events not acknowledged, those that retention took included.
	Lag uint64 `json:"lag"`
	// Lost are the ones that retention took.
	Lost uint64 `json:"lost"`
	// Active says that a subscription is reading.
	Active bool `json:"active"`
}

// DurableTopic is a durable reader's lag on one topic.
type DurableTopic struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Topic is the name or, if none is known, the identity.
	Topic   string         `json:"topic"`
	TopicID identity.Topic `json:"topic_id"`
	Lag     uint64         `json:"lag"`
	Lost    uint64         `json:"lost"`
}

// openDurable undoes what it stored if it fails, or the node would follow topics for a reader that never began.
func (r *Router) openDurable(ctx context.Context, selectors []selector, options SubscribeOptions) (*Subscription, error) {
	name := options.Durable
	before, had := r.standing, r.durableTopics(name)
	watchFrom, err := r.remember(name, selectors, options.Start)
	if err != nil {
		return nil, err
	}
	reader, err := r.openInbox(ctx, selectors, options, watchFrom)
	if err == nil {
		return reader, nil
	}
	var undone error
	if !before[name].same(r.standing[name]) {
		undone = r.setStanding(before)
	}
	for id := range r.durableTopics(name) {
		if !had[id] {
			undone = errors.Join(undone, r.pubsub.RemoveDurable(r.ctx, name, id))
		}
	}
	if undone != nil {
		r.log.Warn("a durable reader failed to subscribe, and may be left behind", "reader", name, "error", undone)
	}
	return nil, err
}

func (r *Router) durableTopics(name string) map[identity.Topic]bool {
	topics := map[identity.Topic]bool{}
	for _, info := range r.pubsub.Durables() {
		if info.Name == name {
			topics[info.Topic] = true
		}
	}
	return topics
}

// Durables lists the durable readers, by name.
func (r *Router) Durables() []DurableReader {
	r.control.Lock()
	defer r.control.Unlock()
	byName := map[string]*DurableReader{}
	entry := func(name string) *DurableReader {
		if byName[name] == nil {
			s := r.standing[name]
			byName[name] = &DurableReader{
				Name: name, Patterns: append([]string{}, s.Patterns...), Tags: append([]string{}, s.Tags...),
				Topics: []DurableTopic{}, Publishers: slices.Clone(s.Publishers), Active: r.durables[name] != nil,
			}
		}
		return byName[name]
	}
	for name := range r.standing {
		entry(name)
	}
	for _, info := range r.pubsub.Durables() {
		t := &topic{id: info.Topic}
		if s, err := parseSelector(info.Selector, nil); err == nil && s.name != "" {
			t.name.Store(&s.name)
		}
		r.learnName(t)
		d := entry(info.Name)
		d.Topics = append(d.Topics, DurableTopic{Topic: t.label(), TopicID: t.id, Lag: info.Lag, Lost: info.Lost})
		d.Lag, d.Lost = d.Lag+info.Lag, d.Lost+info.Lost
	}
	list := make([]DurableReader, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortFunc(byName[name].Topics, func(a, b DurableTopic) int { return cmp.Compare(a.Topic, b.Topic) })
		list = append(list, *byName[name])
	}
	return list
}

// RemoveDurable forgets a durable reader's positions and patterns. It fails with
// engine.ErrDurableInUse or engine.ErrUnknownDurable.
func (r *Router) RemoveDurable(ctx context.Context, name string) error {
	r.control.Lock()
	defer r.control.Unlock()
	if r.durables[name] != nil {
		return fmt.Errorf("%w: close the subscription of %.80q first", engine.ErrDurableInUse, name)
	}
	_, stands := r.standing[name]
	if _, err := r.remember(name, nil, messages.Start{}); err != nil {
		return err
	}
	err := r.pubsub.RemoveDurable(ctx, name, identity.Topic{})
	if stands && errors.Is(err, engine.ErrUnknownDurable) {
		return nil
	}
	return err
}
