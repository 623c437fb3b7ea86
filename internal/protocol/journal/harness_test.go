package journal_test

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// TestMain fixes rapid's seed. The command line overrides it: -rapid.seed 0 takes a random one.
func TestMain(m *testing.M) {
	must(flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// owner plays the node that owns a Disk.
type owner struct {
	store      *store
	cacheBytes int64
	disk       *journal.Disk
}

// start builds a Disk on what the store holds, and loads its logs.
func (o *owner) start() ([]*journal.Log, error) {
	o.disk = journal.NewDisk(o.store, 0, o.cacheBytes)
	return o.disk.Load(func(uint64) bool { return false })
}

// read makes a call, and does the jobs that it asks for.
func read[T any](call func() (T, error)) (T, error) {
	for {
		result, err := call()
		j := job.Of(err)
		if j == nil {
			return result, err
		}
		j.Do()()
	}
}

func entryAt(l *journal.Log, pos uint64) (*journal.Entry, error) {
	return read(func() (*journal.Entry, error) { return l.Entry(pos) })
}

func bodyOf(l *journal.Log, e *journal.Entry) (journal.Body, error) {
	return read(func() (journal.Body, error) { return l.Body(e) })
}

// store is an engine.Store in memory.
type store struct{ rows []engine.Write }

func (s *store) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(s.rows, key, func(row engine.Write, key []byte) int { return bytes.Compare(row.Key, key) })
}

func (*store) Room() error { return nil }

func (s *store) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	for i, _ := s.find(start); i < len(s.rows) && bytes.Compare(s.rows[i].Key, end) < 0; i++ {
		value := bytes.Clone(s.rows[i].Value)
		more := visit(s.rows[i].Key, value)
		clear(value) // it is valid only during the visit
		if !more {
			break
		}
	}
	return nil
}

func (s *store) Commit(writes []engine.Write) error {
	for _, w := range writes {
		i, found := s.find(w.Key)
		j := i
		if w.End != nil {
			j, _ = s.find(w.End)
		} else if found {
			j++
		}
		if s.rows = slices.Delete(s.rows, i, j); !w.Delete {
			s.rows = slices.Insert(s.rows, i, w)
		}
	}
	return nil
}

const runLen = 3

var (
	topic, topicKey, _ = identity.NamedTopic("journal")
	publishers         = []*publisher{newPublisher(1), newPublisher(2), newPublisher(3)}
)

// publisher has one history, in runs of runLen events, which it signs as they are asked for.
type publisher struct {
	key    identity.Key
	id     identity.Engine
	advert *messages.TopicAdvert
	runs   []*messages.Run
	fork   *messages.Fork
}

func newPublisher(seed byte) *publisher {
	p := &publisher{key: identity.KeyFromSeed([32]byte{seed})}
	p.id = p.key.Engine()
	p.advert = &messages.TopicAdvert{Topic: topic, Name: "journal", Publisher: p.id, Version: 1}
	must(p.advert.Sign(topicKey))
	p.fork = messages.Conflict(p.run(1).Head(), p.seal(messages.Ref{}, "another history"))
	return p
}

func (p *publisher) seal(prev messages.Ref, body string) *messages.Run {
	msgs := make([]messages.EngineMessage, runLen)
	for i := range msgs {
		msgs[i] = messages.EngineMessage{Dst: messages.ToTopic(topic), ID: prev.Seq + uint64(i) + 1, Body: []byte(body)}
	}
	run, err := messages.SealRun(p.key, messages.RunHeader{Topic: topic, Prev: prev, Time: prev.Time + 10}, msgs)
	must(err)
	return run
}

// run returns the run that holds seq.
func (p *publisher) run(seq uint64) *messages.Run {
	for uint64(len(p.runs))*runLen < seq {
		var prev messages.Ref
		if len(p.runs) > 0 {
			prev = p.runs[len(p.runs)-1].Head().Ref
		}
		p.runs = append(p.runs, p.seal(prev, "event"))
	}
	return p.runs[(seq-1)/runLen]
}

func (p *publisher) mark(seq uint64) wire.Mark {
	if seq == 0 {
		return wire.Mark{}
	}
	run := p.run(seq)
	return wire.Mark{Seq: seq, Time: run.Time, Head: run.Head()}
}
