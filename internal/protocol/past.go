package protocol

import "github.com/hearsay/hearsay/messages"

// pastBits are zero in a main log's ID. A past has the same ID with those set at
// random, so that a position in one that was dropped means nothing in the next.
const pastBits = 1<<24 - 1

// openPast starts to fetch what lies behind a shallow log's floor.
func (t *topic) openPast() {
	t.past, t.backfilled = t.n.disk.NewLog(t.log.ID|t.n.random.Uint64()&pastBits|1, t.id), false
	for _, mark := range marksOf(t.log, floorMark) {
		t.past.Track(mark.Head.Publisher, t.grantOf(mark.Head.Publisher))
	}
	t.past.SkipForgotten(t.log.Horizon, t.log.FloorForgotten)
	t.replan()
}

// abandonPast drops the past, because the floor that it leads up to is about to move. Its readers miss the rest.
func (t *topic) abandonPast() {
	if t.past == nil {
		return
	}
	for t.trimOldest(t.past, never) {
	}
	for _, c := range t.cursors {
		if c.log == t.past {
			for _, main := range t.log.Chains {
				from := uint64(1)
				if past := t.past.Chain(main.Publisher); past != nil {
					from = past.Floor.Seq + 1
				}
				if !c.skipsFloor(main) {
					c.miss(main.Publisher, from, main.Floor.Seq, messages.GapRetention)
				}
			}
			c.enter(t.log)
		}
	}
	t.dropPast()
	t.setFlag(flagShallow, false)
}

func (t *topic) dropPast() {
	if t.past != nil {
		t.n.retained -= t.past.Bytes
		t.past.Drop()
		t.past, t.backfill = nil, nil
	}
}
