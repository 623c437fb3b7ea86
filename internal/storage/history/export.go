package history

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/messages"
)

// Source is a PubSub engine that keeps values.
type Source interface {
	engine.PubSub
	value.Tables
}

// Export writes what a topic's log and table hold now.
func Export(ctx context.Context, pubsub Source, topic string, w io.Writer) (Summary, error) {
	id, name, err := private.ParseTopic(topic)
	if err != nil {
		return Summary{}, err
	}
	// The second reading is for the proofs and ends of gaps, and happens only if there is one.
	var logs [2]*snapshot
	for i := range logs {
		logs[i], err = openSnapshot(ctx, pubsub, id)
		if err != nil {
			return Summary{}, err
		}
		defer logs[i].cursor.Close()
	}
	adverts := pubsub.TopicAdverts(id)
	table, err := openTable(ctx, pubsub, id)
	if err != nil {
		return Summary{}, err
	}
	if len(adverts) > 0 {
		name = adverts[0].Name
	} else if table == nil {
		return Summary{}, fmt.Errorf("%w: this node knows of no publisher on %.80q; check the name, and subscribe from the start to fetch its events", messages.ErrUnknownTopic, topic)
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	e := &exporter{out: json.NewEncoder(buffered), lookahead: logs[1], reached: map[identity.Engine]uint64{}, publishers: map[identity.Engine]bool{}, hasAdvert: map[identity.Engine]bool{}}
	e.TopicID, e.Name = id, name
	header := line{Type: "header", Format: formatName, Version: plainVersion, Topic: id}
	if table != nil {
		header.Version = valuesVersion
	}
	e.write(header)
	for _, advert := range adverts {
		e.advert(advert)
	}
	if err := logs[0].each(ctx, func(item engine.Item) error { return e.item(ctx, item) }); err != nil {
		return e.Summary, err
	}
	if err := e.values(ctx, table); err != nil {
		return e.Summary, err
	}
	e.Publishers = len(e.publishers)
	e.write(line{Type: "end", Runs: e.Runs, Events: e.Events, Values: e.Values})
	if e.err != nil {
		return e.Summary, e.err
	}
	return e.Summary, buffered.Flush()
}

type exporter struct {
	Summary
	out        *json.Encoder
	err        error
	lookahead  *snapshot
	gaps       *gapFacts      // nil until the first gap
	unwritten  []messages.Ref // the ends of the gaps since the last run
	reached    map[identity.Engine]uint64
	publishers map[identity.Engine]bool // that have a run in the file
	hasAdvert  map[identity.Engine]bool // that have an advert in it
}

func (e *exporter) write(l line) {
	if e.err == nil {
		e.err = e.out.Encode(l)
	}
}

func (e *exporter) advert(advert *messages.TopicAdvert) {
	e.hasAdvert[advert.Publisher] = true
	e.write(line{Type: "advert", Publisher: advert.Publisher, Data: advert.Bytes()})
}

// ensureAdvert writes an advert for a publisher that has none yet. A node keeps only a
// few adverts of a named topic, since anyone can sign another. This one outranks none.
func (e *exporter) ensureAdvert(publisher identity.Engine, at int64) {
	if e.hasAdvert[publisher] || e.TopicID.Owned || e.err != nil {
		return
	}
	advert := &messages.TopicAdvert{Topic: e.TopicID, Name: e.Name, Publisher: publisher, Created: time.Unix(0, at), Version: 1}
	e.err = advert.Sign(identity.KeyFromSeed(topicname.Seed(e.Name)))
	e.advert(advert)
}

// item leaves out the gaps after the last run, so that an importer can still get those events.
func (e *exporter) item(ctx context.Context, item engine.Item) error {
	switch gap := item.Gap; {
	case item.Run != nil:
		return e.run(ctx, item.Run)
	case gap != nil && !gap.Publisher.IsZero() && gap.Reason != messages.GapRevoked:
		if err := e.learnGaps(ctx); err != nil {
			return err
		}
		e.unwritten = append(e.unwritten, messages.Ref{Publisher: gap.Publisher, Seq: e.gaps.end(gap)})
	}
	return nil
}

// run writes every gap before the run, and not only those that it names: it may
// follow one gap's events by way of another's.
func (e *exporter) run(ctx context.Context, run *messages.Run) error {
	publisher := run.Publisher()
	if run.Last() <= e.reached[publisher] {
		return nil // another part of a run that is written
	}
	before := slices.Concat(e.unwritten, run.DepsOf(0))
	e.unwritten = nil
	for _, dep := range before {
		if dep.Publisher == publisher { // retention may have moved into this run since learnGaps
			dep.Seq = min(dep.Seq, run.First()-1)
		}
		if err := e.writeGapUpTo(ctx, dep); err != nil {
			return err
		}
	}
	e.ensureAdvert(publisher, run.Time)
	e.write(line{Type: "run", Topic: e.TopicID, Publisher: publisher, First: run.First(), Last: run.Last(), Data: run.Bytes()})
	e.Runs, e.Events = e.Runs+1, e.Events+uint64(run.Len())
	e.reached[publisher], e.publishers[publisher] = run.Last(), true
	return e.err
}

// writeGapUpTo writes a gap up to dep, unless the file has got that far.
func (e *exporter) writeGapUpTo(ctx context.Context, dep messages.Ref) error {
	reached := e.reached[dep.Publisher]
	if dep.Seq <= reached {
		return nil
	}
	if err := e.learnGaps(ctx); err != nil {
		return err
	}
	gap := line{Type: "gap", Publisher: dep.Publisher, First: reached + 1, Last: dep.Seq}
	if h := e.gaps.heads[dep.Publisher]; h.Seq >= dep.Seq {
		e.ensureAdvert(dep.Publisher, h.Time)
		if e.hasAdvert[dep.Publisher] {
			gap.Head = newHead(h)
		}
	}
	e.write(gap)
	e.Missing, e.reached[dep.Publisher] = e.Missing+dep.Seq-reached, dep.Seq
	return nil
}

func (e *exporter) learnGaps(ctx context.Context) error {
	if e.gaps != nil {
		return nil
	}
	e.gaps = &gapFacts{heads: map[identity.Engine]messages.Head{}, partial: map[identity.Engine][][2]uint64{}}
	return e.lookahead.each(ctx, e.gaps.note)
}

// gapFacts is what writing a gap needs to know from further on in the log.
type gapFacts struct {
	// heads has each publisher's furthest signed head. One with no retained event has only that of a gap.
	heads map[identity.Engine]messages.Head
	// partial has the first and last seq of the runs whose start is not in the log.
	partial map[identity.Engine][][2]uint64
}

func (g *gapFacts) note(item engine.Item) error {
	head := item.Proof
	if run := item.Run; run != nil {
		head = new(run.Head())
		if item.From > 0 {
			g.partial[head.Publisher] = append(g.partial[head.Publisher], [2]uint64{run.First(), run.Last()})
		}
	}
	if head != nil && head.Seq > g.heads[head.Publisher].Seq {
		g.heads[head.Publisher] = *head
	}
	return nil
}

// end returns where a gap ends in the file, which holds whole runs.
func (g *gapFacts) end(gap *messages.Gap) uint64 {
	for _, run := range g.partial[gap.Publisher] {
		if run[0] <= gap.Last && gap.Last < run[1] {
			return run[0] - 1
		}
	}
	return gap.Last
}
