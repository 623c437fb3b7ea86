package protocol

import (
	"cmp"
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/causal"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// Imports takes verified records from outside the network. An error may be a job. Done is called once the change is stored.
type Imports struct {
	env    *env.Env
	topics *topics
}

// Run appends a run, and returns how many of its events were new.
func (im *Imports) Run(advert *messages.TopicAdvert, run *messages.Run, done func(error)) (int, error) {
	t, err := im.topicOf(run.Topic, advert, run.Publisher())
	if err == nil {
		err = t.retention.RoomForPublisher(run.Publisher())
	}
	if err != nil {
		return 0, err
	}
	before := t.Counters.Received
	if t.gate.Accept(t.Log, &wire.Entry{Run: run, Advert: advert, Age: max(im.env.Now-run.Time, 0)}, im.env.Self) == causal.TooEarly {
		return 0, fmt.Errorf("%w: seq %d of %s depends on events that this node lacks; import the earlier history first", messages.ErrMalformed, run.First(), run.Publisher())
	}
	im.env.Storage.WhenDurable(done)
	return int(t.Counters.Received - before), nil
}

// Gap gives up a publisher's events up to seq, on the strength of a head.
func (im *Imports) Gap(id identity.Topic, advert *messages.TopicAdvert, head messages.Head, seq uint64, done func(error)) error {
	t, err := im.topicOf(id, advert, head.Publisher)
	if err != nil {
		return err
	}
	if seq > head.Seq {
		return fmt.Errorf("%w: a gap up to seq %d goes beyond its proof, which is of seq %d", messages.ErrMalformed, seq, head.Seq)
	}
	if mark := (wire.Mark{Seq: seq, Time: head.Time, Head: head, Advert: advert}); t.Lacks(t.Log, mark.Ref()) {
		if err := t.retention.RoomFor(mark); err != nil {
			return err
		}
		t.AppendGap(t.Log, &topiclog.Goal{Marks: []wire.Mark{mark}, Born: min(head.Time, im.env.Now)}, messages.GapRetention)
	}
	im.env.Storage.WhenDurable(done)
	return nil
}

// Advert takes an advert.
func (im *Imports) Advert(advert *messages.TopicAdvert, done func(error)) error {
	t, err := im.topicOf(advert.Topic, advert, advert.Publisher)
	if err != nil {
		return err
	}
	t.Map.Adverts.Learn(im.env.Self, advert)
	im.env.Storage.WhenDurable(done)
	return nil
}

func (im *Imports) topicOf(id identity.Topic, advert *messages.TopicAdvert, publisher identity.Engine) (*topic, error) {
	if advert == nil || advert.Topic != id || advert.Publisher != publisher {
		return nil, fmt.Errorf("%w: no advert of %s names %s", messages.ErrNotGranted, id, publisher)
	}
	t, err := im.topics.forOwnUse(id, toRead)
	if err == nil && t.Full {
		err = im.env.Limits.Refuse(limits.Copies, "%s is full of events that wait for copies; connect a node that archives it, or raise retain-bytes in its rule", t.Label())
	}
	return t, cmp.Or(err, im.env.Storage.Health())
}
