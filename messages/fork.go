package messages

import (
	"fmt"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// Fork proves that a publisher signed two different events under one seq, as
// happens when a key is copied, or a backup is restored out of reach of its peers.
type Fork struct {
	// Head is the publisher's signature on one of the events.
	Head Head
	// Run holds the other event, or comes right after it and names it.
	Run *Run
}

// Conflict returns the fork that head and run prove, or nil if they agree or do not overlap.
func Conflict(head Head, run *Run) *Fork {
	if head.Publisher != run.Publisher() || head.Seq == 0 || head.Seq < run.Prev.Seq || head.Seq > run.Last() {
		return nil
	}
	fork := Fork{head, run}
	if other := fork.Other(); other.IsZero() || other == head.ID {
		return nil
	}
	return new(fork)
}

// Other returns the ID that Run gives to the event with Head's seq.
func (f *Fork) Other() ID {
	if f.Head.Seq == f.Run.Prev.Seq {
		return f.Run.Prev.ID
	}
	return f.Run.ID(int(f.Head.Seq - f.Run.First()))
}

// String describes the fork and its remedy in a line.
func (f *Fork) String() string {
	return fmt.Sprintf("%s signed two events as seq %d (%.16s and %.16s), so nodes may differ on its events around there; "+
		"if its data directory was copied, stop one copy; if it was restored, publish again what it published before it met its peers",
		f.Head.Publisher, f.Head.Seq, f.Head.ID, f.Other())
}

// Bytes returns the proof in the form that ParseFork verifies.
func (f *Fork) Bytes() []byte { return pb.Marshal(&pb.Fork{Head: f.Head.proto(), Run: f.Run.Bytes()}) }

// ParseFork decodes a proof and verifies both signatures and that they conflict.
func ParseFork(raw []byte) (*Fork, error) {
	var p pb.Fork
	if err := record.Kind("fork").Unmarshal(raw, &p); err != nil {
		return nil, err
	}
	run, err := ParseRun(p.Run)
	if err != nil {
		return nil, err
	}
	var f record.Fields
	head := Head{record.DecodeRef[Ref](&f, p.Head.GetLast()), f.Key("root", p.Head.GetRoot()), f.Signature(p.Head.GetSig())}
	if f.Err != nil {
		return nil, f.Err
	}
	if err := head.Verify(run.Topic); err != nil {
		return nil, err
	}
	fork := Conflict(head, run)
	if fork == nil {
		return nil, record.Malformed("a fork's two sides agree")
	}
	return fork, nil
}
