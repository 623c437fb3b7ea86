package api

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/router"
)

const excerptParams = "max_topics contains include"

// Excerpt chooses some topics of a node that may have too many to list.
type Excerpt struct {
	// Most is how many of those whose name, identity or a tag Contains that text, in any letter case.
	// A status also has up to as many that are in trouble, and as many that wait for events or receipts.
	Most     int
	Contains string
	// Include is the name or identity of one more.
	Include string
}

// Status is a node's, perhaps with only an Excerpt of its topics.
type Status struct {
	hearsay.Status
	Omitted Omitted `json:"omitted,omitzero"`
}

// Omitted sums up the topics that an Excerpt leaves out of a status.
type Omitted struct {
	Topics int `json:"topics"`
	// Troubled of them are in trouble, or wait for events or receipts.
	Troubled    int    `json:"troubled"`
	Lag         uint64 `json:"lag"`
	Unconfirmed uint64 `json:"unconfirmed"`
	Published   uint64 `json:"published"`
	Received    uint64 `json:"received"`
}

// excerpt reports whether the call asks for one.
func (c *call) excerpt() (e Excerpt, asked bool) {
	e = Excerpt{Most: math.MaxInt, Contains: strings.ToLower(c.text("contains")), Include: c.text("include")}
	if c.query.Has("max_topics") {
		e.Most = int(c.number("max_topics", 0, math.MaxInt32))
	}
	if name, err := identity.CleanName(e.Include); err == nil {
		e.Include = name
	}
	return e, len(c.query) > 0
}

func (e Excerpt) includes(id identity.Topic, name string) bool {
	return e.Include != "" && (e.Include == name || identity.IsTopicIdentity(e.Include) && e.Include == id.String())
}

func (e Excerpt) matches(id identity.Topic, name string, tags []string) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), e.Contains) }
	return e.Contains == "" || has(name) || name == "" && has(id.String()) || slices.ContainsFunc(tags, has)
}

func (e Excerpt) ofList(all []hearsay.Topic) TopicList {
	list, room := TopicList{Topics: []hearsay.Topic{}}, e.Most
	for _, t := range all {
		if room > 0 && e.matches(t.ID, t.Name, t.Tags) {
			room--
		} else if !e.includes(t.ID, t.Name) {
			list.Omitted++
			continue
		}
		list.Topics = append(list.Topics, t)
	}
	return list
}

// ofStatus takes the topics' tags from advertised.
func (e Excerpt) ofStatus(whole hearsay.Status, advertised []hearsay.Topic) Status {
	tags := map[identity.Topic][]string{}
	for _, t := range advertised {
		if len(t.Tags) > 0 {
			tags[t.ID] = t.Tags
		}
	}
	s, room := Status{Status: whole}, [...]int{calm: e.Most, waiting: e.Most, troubled: e.Most}
	s.Topics = []hearsay.TopicStatus{}
	for i := range whole.Topics {
		t := &whole.Topics[i]
		switch state := stateOf(t); {
		case room[calm] > 0 && e.matches(t.TopicID, t.Name, tags[t.TopicID]):
			room[calm]--
		case state != calm && room[state] > 0:
			room[state]--
		case !e.includes(t.TopicID, t.Name):
			s.Omitted.add(t)
			continue
		}
		s.Topics = append(s.Topics, *t)
	}
	for i := range s.Durables {
		if d := &s.Durables[i]; len(d.Topics) > e.Most {
			slices.SortStableFunc(d.Topics, func(a, b router.DurableTopic) int {
				return cmp.Or(cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.Lag, a.Lag))
			})
			d.Topics = d.Topics[:e.Most]
		}
	}
	return s
}

func (o *Omitted) add(t *hearsay.TopicStatus) {
	o.Topics++
	if stateOf(t) != calm {
		o.Troubled++
	}
	o.Lag += t.Lag
	o.Unconfirmed += t.Unconfirmed
	o.Published += t.Counters.Published
	o.Received += t.Counters.Received
}

// An outage makes every topic wait, so those have room of their own, and crowd out no rarer trouble.
type topicState int

const (
	calm topicState = iota
	waiting
	troubled
)

func stateOf(t *hearsay.TopicStatus) topicState {
	lost := t.Counters.TrimmedUnconfirmed + t.Counters.TrimmedUnacknowledged + t.DeadLettered
	switch {
	case lost > 0, len(t.Forks)+len(t.MissedBy) > 0, t.Refused != "", t.Values != nil && (t.Values.Incomplete || t.Values.Conflicts > 0):
		return troubled
	case t.Lag+t.Unconfirmed > 0, len(t.Awaited) > 0, t.Spacing > 0:
		return waiting
	}
	return calm
}
