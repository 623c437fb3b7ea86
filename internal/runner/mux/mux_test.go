package mux_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

// side is a node with one link.
type side struct {
	t      *testing.T
	key    identity.Key
	shared mux.Shared
	in     bytes.Buffer
	reader *mux.Reader
	writer *mux.Writer
	// runs are those that it has read, and read the bytes that took.
	runs []*messages.Run
	read int
}

// pair is a link from a to b, on which each turn takes a while.
type pair struct {
	a, b *side
	now  int64
	turn time.Duration
}

func newPair(t *testing.T, turn time.Duration) *pair {
	p := &pair{a: &side{t: t, key: identity.KeyFromSeed([32]byte{1})}, b: &side{t: t, key: identity.KeyFromSeed([32]byte{2})}, now: 1e18, turn: turn}
	p.connect(wire.Version)
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *pair) connect(version uint32) {
	sides := map[*side]*side{p.a: p.b, p.b: p.a}
	for s := range sides {
		if s.in.Reset(); s.reader != nil {
			s.reader.Close()
		}
	}
	for s, other := range sides {
		s.reader, s.writer = mux.Open(mux.Config{
			Peer: other.key.Node(), In: &s.in, Out: &other.in, Shared: &s.shared, Clock: func() int64 { return p.now },
			Parser: &wire.Parser{Self: s.key.Node(), Peer: other.key.Node()},
			Encode: func(frame wire.Frame) wire.Encoded { return wire.Encode(frame, s.key) },
		})
		must(s.t, s.writer.Hello(&wire.Hello{Version: version, Engine: messages.NewEngineAdvert(s.key, s.key.Node(), time.Unix(1, 0)), Parts: s.reader.Parts()}))
	}
	for s := range sides {
		hello, err := s.reader.Hello()
		must(s.t, err)
		s.writer.Start(hello)
	}
}

func (s *side) drain() {
	for s.read += s.in.Len(); s.in.Len() > 0 || s.reader.Buffered(); {
		frame, err := s.reader.Read()
		must(s.t, err)
		if entry, ok := frame.(*wire.Entry); ok {
			s.runs = append(s.runs, entry.Run)
		}
	}
}

// step carries one turn and its acknowledgement, and reports whether there was one.
func (p *pair) step() bool {
	wrote, err := p.a.writer.Send()
	must(p.a.t, err)
	p.now += int64(p.turn)
	p.b.drain()
	_, err = p.b.writer.Send()
	must(p.a.t, err)
	p.a.drain()
	return wrote
}

// finish carries all that waits, and requires that to end with run.
func (p *pair) finish(run *messages.Run) {
	p.a.t.Helper()
	for p.step() {
	}
	if got := p.b.runs; len(got) == 0 || !bytes.Equal(got[len(got)-1].Bytes(), run.Bytes()) {
		p.a.t.Fatalf("the last of %d runs is not the one that was sent", len(got))
	}
}

func (p *pair) requireRead(most float64, run *messages.Run) {
	p.a.t.Helper()
	if got := float64(p.b.read) / float64(len(run.Bytes())); got > most {
		p.a.t.Fatalf("it took %.3f times its bytes, and may take %.3f", got, most)
	}
}

func runOf(t *testing.T, payload []byte) *messages.Run {
	topic, _, _ := identity.NamedTopic("chat")
	run, err := messages.SealRun(identity.KeyFromSeed([32]byte{3}), messages.RunHeader{Topic: topic, Time: 1}, []messages.EngineMessage{{Dst: messages.ToTopic(topic), ID: 1, Body: payload}})
	must(t, err)
	return run
}

func noise(size int) []byte {
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	return payload
}

// text compresses to about half.
func text(size int) []byte {
	payload := noise(size)
	for i := range payload {
		payload[i] = "0123456789abcdef"[payload[i]%16]
	}
	return payload
}

const slow, fast = time.Second, time.Microsecond

func TestARunResumesAlsoWhenCompressed(t *testing.T) {
	for most, payload := range map[float64][]byte{1.02: noise(200_000), 0.65: text(200_000)} {
		p, run := newPair(t, slow), runOf(t, payload)
		for resets := 0; len(p.b.runs) == 0 && resets < 50; resets++ {
			p.connect(wire.Version)
			p.a.writer.Add(&wire.Entry{Run: run, Age: int64(resets)})
			for range 10 {
				p.step()
			}
		}
		p.finish(run)
		p.requireRead(most, run)
		if _, resumed := p.a.shared.Saved(); resumed == 0 {
			t.Fatal("nothing is counted as resumed")
		}
	}
}

func TestARunTakesOverFromItsPreviewOnlyIfThatWasTrue(t *testing.T) {
	run := runOf(t, noise(100_000))
	genuine := run.Bytes()[:90_000]
	forged := slices.Concat([]byte("forged"), genuine[6:])
	for name, c := range map[string]struct {
		start []byte
		reset bool
		most  float64
	}{
		"true": {genuine, false, 1.02}, "true, across a reset": {genuine, true, 1.02},
		"forged": {forged, false, 1.95}, "forged, across a reset": {forged, true, 1.95},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, slow)
			for _, size := range []int{30_000, len(c.start)} {
				p.a.writer.Add(&wire.Arriving{Topic: run.Topic, Key: wire.SumOf(run.Bytes()), Size: len(run.Bytes()), Start: c.start[:size]})
				for p.step() {
				}
			}
			if p.b.read < len(c.start) || len(p.b.runs) > 0 {
				t.Fatalf("the preview took %d bytes, and made %d runs", p.b.read, len(p.b.runs))
			}
			if c.reset {
				p.connect(wire.Version)
			}
			p.a.writer.Add(&wire.Entry{Run: run})
			p.finish(run)
			p.requireRead(c.most, run)
		})
	}
}

func TestAFastLinkCompressesOnlyALittle(t *testing.T) {
	run := runOf(t, bytes.Repeat([]byte("reading "), 1<<15))
	for turn, least := range map[time.Duration]uint64{slow: 60 << 18, fast: 12 << 18} {
		p := newPair(t, turn)
		for range 64 {
			p.a.writer.Add(&wire.Entry{Run: run})
			p.finish(run)
		}
		if saved, _ := p.a.shared.Saved(); saved < least || saved > least+8<<18 {
			t.Errorf("with turns of %v, compression saved %d bytes; want about %d", turn, saved, least)
		}
	}
}

func TestALocalLinkThatSeemsSlowCompressesOnlyALittle(t *testing.T) {
	run := runOf(t, text(1<<18))
	saved := func(firstTurn time.Duration) uint64 {
		p := newPair(t, firstTurn)
		for range 64 {
			p.a.writer.Add(&wire.Entry{Run: run})
			p.finish(run)
			p.turn = 10 * time.Millisecond
		}
		bytes, _ := p.a.shared.Saved()
		return bytes
	}
	if local, distant := saved(4*time.Millisecond), saved(6*time.Millisecond); local > distant/2 {
		t.Errorf("compression saved %d bytes on a local link and %d on a distant one", local, distant)
	}
}

func TestALinkOfVersionOneCarriesOnlyWholePlainFrames(t *testing.T) {
	p, run := newPair(t, slow), runOf(t, text(200_000))
	p.connect(1)
	p.a.writer.Add(&wire.Arriving{Topic: run.Topic, Key: wire.PartKey{1}, Size: 2, Start: []byte{1}})
	p.a.writer.Add(&wire.Entry{Run: run})
	p.b.writer.Reassure()
	p.finish(run)
	if want := wire.Encode(&wire.Entry{Run: run}, p.a.key).Len(); p.b.read != want || p.a.read != 0 {
		t.Fatalf("%d bytes went and %d came back; want %d and none", p.b.read, p.a.read, want)
	}
}

// After a reset, a relay may be offered the start of a run that it has already queued whole.
func TestAPreviewBehindItsOwnRunIsNotSent(t *testing.T) {
	p, run := newPair(t, slow), runOf(t, noise(100_000))
	p.a.writer.Add(&wire.Entry{Run: run})
	for range 5 {
		p.step()
	}
	p.connect(wire.Version)
	p.a.writer.Add(&wire.Entry{Run: run})
	p.a.writer.Add(&wire.Arriving{Topic: run.Topic, Key: wire.SumOf(run.Bytes()), Size: len(run.Bytes()), Start: run.Bytes()[:90_000]})
	p.finish(run)
	p.requireRead(1.02, run)
}

func TestAReaderCountsWhatItInflates(t *testing.T) {
	p, random, plain := newPair(t, slow), runOf(t, noise(100_000)), runOf(t, make([]byte, 100_000))
	p.a.writer.Add(&wire.Entry{Run: random})
	if p.finish(random); p.b.reader.Inflated() != 0 {
		t.Fatalf("%d random bytes count as inflated", p.b.reader.Inflated())
	}
	p.a.writer.Add(&wire.Entry{Run: plain})
	if p.finish(plain); p.b.reader.Inflated() < uint64(len(plain.Bytes())) {
		t.Fatalf("only %d of %d bytes count as inflated", p.b.reader.Inflated(), len(plain.Bytes()))
	}
}

// The run may have closed the sender's window, and then nothing more comes to prompt an acknowledgement.
func TestARunRightAfterAnAcknowledgementIsAcknowledgedWithinMilliseconds(t *testing.T) {
	p := newPair(t, time.Millisecond)
	payload := make([]byte, 1500)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	run := runOf(t, payload)
	p.a.writer.Add(&wire.Entry{Run: run})
	p.finish(run)
	p.a.writer.Add(&wire.Entry{Run: run})
	_, err := p.a.writer.Send()
	must(t, err)
	p.b.drain()
	if delay, owed := p.b.reader.SendWithin(); !owed || delay == 0 || delay > 5*time.Millisecond {
		t.Fatalf("the acknowledgement is owed: %v, within %v", owed, delay)
	}
}
