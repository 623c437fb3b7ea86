package history

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/private"
	"github.com/hearsay/hearsay/internal/topicname"
	"github.com/hearsay/hearsay/messages"
)

// Export writes what a topic's log holds now.
func Export(ctx context.Context, pubsub engine.PubSub, topic string, w io.Writer) (Summary, error) {
	id, _, err := private.ParseTopic(topic)
	if err != nil {
		return Summary{}, err
	}
	// The second reading is for the proofs of gaps, and happens only if there is one.
	var logs [2]*snapshot
	for i := range logs {
		if logs[i], err = openSnapshot(ctx, pubsub, id); err != nil {
			return Summary{}, err
		}
		defer logs[i].cursor.Close()
	}
	adverts := pubsub.TopicAdverts(id)
	if len(adverts) == 0 {
		return Summary{}, fmt.Errorf("%w: this node knows of no publisher on %.80q; check the name, and subscribe from the start to fetch its events", messages.ErrUnknownTopic, topic)
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	e := &exporter{out: json.NewEncoder(buffered), again: logs[1], reached: map[identity.Engine]uint64{}, publishers: map[identity.Engine]bool{}, introduced: map[identity.Engine]bool{}}
	e.TopicID, e.Name = id, adverts[0].Name
	e.write(line{Type: "header", Format: formatName, Version: formatVersion, Topic: id})
	for _, advert := range adverts {
		e.advert(advert)
	}
	if err := logs[0].each(ctx, func(item engine.Item) error { return e.run(ctx, item.Run) }); err != nil {
		return e.Summary, err
	}
	e.Publishers = len(e.publishers)
	if e.write(line{Type: "end", Runs: e.Runs, Events: e.Events}); e.err != nil {
		return e.Summary, e.err
	}
	return e.Summary, buffered.Flush()
}

type exporter struct {
	Summary
	out        *json.Encoder
	err        error
	again      *snapshot
	heads      map[identity.Engine]messages.Head
	reached    map[identity.Engine]uint64
	publishers map[identity.Engine]bool // that have a run in the file
	introduced map[identity.Engine]bool // that have an advert in it
}

func (e *exporter) write(l line) {
	if e.err == nil {
		e.err = e.out.Encode(l)
	}
}

func (e *exporter) advert(advert *messages.TopicAdvert) {
	e.introduced[advert.Publisher] = true
	e.write(line{Type: "advert", Publisher: advert.Publisher, Data: advert.Bytes()})
}

// introduce writes an advert for a publisher that has none yet. A node keeps only a
// few adverts of a named topic, since anyone can sign another. This one outranks none.
func (e *exporter) introduce(publisher identity.Engine, at int64) {
	if e.introduced[publisher] || e.TopicID.Owned || e.err != nil {
		return
	}
	advert := &messages.TopicAdvert{Topic: e.TopicID, Name: e.Name, Publisher: publisher, Created: time.Unix(0, at), Version: 1}
	e.err = advert.Sign(identity.KeyFromSeed(topicname.Seed(e.Name)))
	e.advert(advert)
}

func (e *exporter) run(ctx context.Context, run *messages.Run) error {
	if run == nil {
		return nil // a gap is written when a run needs it
	}
	publisher := run.Publisher()
	if run.Last() <= e.reached[publisher] {
		return nil // another part of a run that is written
	}
	for _, dep := range run.DepsOf(0) {
		if err := e.cover(ctx, dep); err != nil {
			return err
		}
	}
	e.introduce(publisher, run.Time)
	e.write(line{Type: "run", Topic: e.TopicID, Publisher: publisher, First: run.First(), Last: run.Last(), Data: run.Bytes()})
	e.Runs, e.Events = e.Runs+1, e.Events+uint64(run.Len())
	e.reached[publisher], e.publishers[publisher] = run.Last(), true
	return e.err
}

// cover writes a gap up to dep, unless the file has got that far.
func (e *exporter) cover(ctx context.Context, dep messages.Ref) error {
	reached := e.reached[dep.Publisher]
	if dep.Seq <= reached {
		return nil
	}
	if e.heads == nil {
		e.heads = map[identity.Engine]messages.Head{}
		if err := e.again.each(ctx, e.noteHead); err != nil {
			return err
		}
	}
	gap := line{Type: "gap", Publisher: dep.Publisher, First: reached + 1, Last: dep.Seq}
	if h := e.heads[dep.Publisher]; h.Seq >= dep.Seq {
		gap.Head = newHead(h)
		e.introduce(dep.Publisher, h.Time)
	}
	e.write(gap)
	e.Missing, e.reached[dep.Publisher] = e.Missing+dep.Seq-reached, dep.Seq
	return nil
}

// noteHead keeps each publisher's furthest signed head. One with no retained event has only that of a gap.
func (e *exporter) noteHead(item engine.Item) error {
	head := item.Proof
	if item.Run != nil {
		head = new(item.Run.Head())
	}
	if head != nil && head.Seq > e.heads[head.Publisher].Seq {
		e.heads[head.Publisher] = *head
	}
	return nil
}

// snapshot reads a log from its start to where it ended when opened.
type snapshot struct {
	cursor engine.Cursor
	wake   chan struct{}
}

func openSnapshot(ctx context.Context, pubsub engine.PubSub, topic identity.Topic) (s *snapshot, err error) {
	s = &snapshot{wake: make(chan struct{}, 1)}
	s.cursor, err = pubsub.OpenCursor(ctx, engine.CursorOptions{Topic: topic, Start: messages.Start{Beginning: true}, Wake: func() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}})
	if err != nil {
		return nil, err
	}
	s.cursor.Stop()
	return s, nil
}

func (s *snapshot) each(ctx context.Context, visit func(engine.Item) error) error {
	for ctx.Err() == nil {
		items, err := s.cursor.Read(1 << 20)
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(items) == 0:
			select {
			case <-s.wake:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}
