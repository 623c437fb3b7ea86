package protocol

import (
	"cmp"
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// Import appends a verified run from outside the network, and returns how many of its events were new.
func (n *Node) Import(advert *messages.TopicAdvert, run *messages.Run, done func(error)) (int, error) {
	t, err := n.importInto(run.Topic, advert, run.Publisher())
	if err != nil {
		return 0, err
	}
	before, unordered := t.counters.Received, n.refusals.Unordered
	if t.accept(t.log, &wire.Entry{Run: run, Advert: advert, Age: max(n.now-run.Time, 0)}, n.self) == unfit {
		if n.refusals.Unordered > unordered {
			return 0, fmt.Errorf("%w: seq %d of %s depends on events that this node lacks; import the earlier history first", messages.ErrMalformed, run.First(), run.Publisher())
		}
		return 0, n.limits.Refuse(limits.Publishers, "%s", tooManyPublishers)
	}
	n.whenDurable(done)
	return int(t.counters.Received - before), nil
}

// ImportGap gives up a publisher's events up to seq, on the strength of a verified head.
func (n *Node) ImportGap(id identity.Topic, advert *messages.TopicAdvert, head messages.Head, seq uint64, done func(error)) error {
	t, err := n.importInto(id, advert, head.Publisher)
	if err != nil {
		return err
	}
	if seq > head.Seq {
		return fmt.Errorf("%w: a gap up to seq %d goes beyond its proof, which is of seq %d", messages.ErrMalformed, seq, head.Seq)
	}
	if mark := (wire.Mark{Seq: seq, Time: head.Time, Head: head, Advert: advert}); t.lacks(t.log, mark.Ref()) {
		if t.log.Chain(head.Publisher) == nil && !t.roomForPublisher() {
			return n.limits.Refuse(limits.Publishers, "%s", tooManyPublishers)
		}
		t.appendGap(t.log, []wire.Mark{mark}, messages.GapRetention, min(head.Time, n.now), 0, 0)
	}
	n.whenDurable(done)
	return nil
}

// ImportAdvert takes a verified advert from outside the network.
func (n *Node) ImportAdvert(advert *messages.TopicAdvert, done func(error)) error {
	if _, err := n.importInto(advert.Topic, advert, advert.Publisher); err != nil {
		return err
	}
	n.Learn(n.self, advert)
	n.whenDurable(done)
	return nil
}

func (n *Node) importInto(id identity.Topic, advert *messages.TopicAdvert, publisher identity.Engine) (*topic, error) {
	if advert == nil || advert.Topic != id || advert.Publisher != publisher {
		return nil, fmt.Errorf("%w: no advert of %s names %s", messages.ErrNotGranted, id, publisher)
	}
	t, err := n.ownTopic(id, toRead)
	return t, cmp.Or(err, n.Health())
}
