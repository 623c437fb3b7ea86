package playground

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	maxCopies   = 1000
	maxStreams  = 16
	streamEvery = 250 * time.Millisecond
)

// Source is a node that publishes on a topic.
type Source struct {
	Node  string `json:"node"`
	Topic string `json:"topic"`
}

type publication struct {
	Source
	Message string `json:"message"`
	Copies  int    `json:"copies"`
}

// publish needs no lock, so the page goes on drawing while it runs.
func (p *Playground) publish(ctx context.Context, want publication) error {
	if want.Copies < 1 || want.Copies > maxCopies {
		return fmt.Errorf("cannot publish %d copies; ask for 1 to %d, or pipe lines into hearsay pub", want.Copies, maxCopies)
	}
	m, err := p.runningMember(want.Node)
	if err != nil {
		return err
	}
	for done := range want.Copies {
		if _, err := m.Publish(ctx, want.Topic, []byte(want.Message)); err != nil && done > 0 {
			return fmt.Errorf("%w; %d copies were published", err, done)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// A stream publishes steadily whenever its node is running.
type stream struct {
	Source
	stop func()
}

type streamChange struct {
	Source
	On bool `json:"on"`
}

func (p *Playground) setStream(ctx context.Context, want streamChange) error {
	i := slices.IndexFunc(p.streams, func(s *stream) bool { return s.Source == want.Source })
	switch {
	case want.On == (i >= 0):
		return nil
	case !want.On:
		p.streams[i].stop()
		p.streams = slices.Delete(p.streams, i, i+1)
		return nil
	case len(p.streams) >= maxStreams:
		return fmt.Errorf("%d streams are running already; stop one first", maxStreams)
	}
	// The first event is published here, so that the page hears of a bad topic.
	if err := p.publish(ctx, publication{want.Source, "tick 1", 1}); err != nil {
		return err
	}
	s := &stream{Source: want.Source}
	p.streams = append(p.streams, s)
	s.stop = task.Start(context.Background(), func(ctx context.Context) {
		next := 2
		for range task.Ticks(ctx, streamEvery) {
			// A publish that is cancelled has no known outcome, so the checker would not count it.
			if p.publish(context.WithoutCancel(ctx), publication{s.Source, fmt.Sprint("tick ", next), 1}) == nil {
				next++
			}
		}
	})
	return nil
}
