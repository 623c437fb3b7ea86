package engines

import (
	"encoding/binary"
	"math"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
)

func TestReplayIsRefusedBeyondTheWindow(t *testing.T) {
	var guard replayGuard
	now, node := time.Now(), identity.Node{1}
	for _, want := range []bool{true, false} {
		for seq := uint64(1); seq < 3*replayWindow; seq++ {
			if guard.record(node, seq, now) != want {
				t.Fatalf("seq %d: new is not %v", seq, want)
			}
		}
	}
	if kept := len(guard.sources[node].seen); kept != replayWindow {
		t.Errorf("%d seqs are kept", kept)
	}
}

func TestForgettingANodeRevivesNothingAndShutsOutNobody(t *testing.T) {
	var guard replayGuard
	now := time.Now()
	tick := func() uint64 {
		now = now.Add(time.Millisecond)
		return uint64(now.UnixNano())
	}
	first := tick()
	guard.record(identity.Node{1}, first, now)
	guard.record(identity.Node{2}, math.MaxUint64, now)
	for i := range uint64(replaySources + 10) {
		var node identity.Node
		binary.BigEndian.PutUint64(node[8:], i)
		if seq := tick(); !guard.record(node, seq, now) {
			t.Fatalf("newcomer %d is refused", i)
		}
	}
	if len(guard.sources) != replaySources || guard.record(identity.Node{1}, first, now) {
		t.Errorf("%d nodes are kept, or a replay passed", len(guard.sources))
	}
}
