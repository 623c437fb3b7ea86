package messages

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
)

// GapReason says why a reader will never get some events.
type GapReason string

// The reasons for a gap. Later versions may add more.
const (
	// GapRetention means that retention removed the events.
	GapRetention GapReason = "retention"
	// GapUnavailable means that no reachable node supplied them in time.
	GapUnavailable GapReason = "unavailable"
	// GapDamaged means that this node's copy is damaged.
	GapDamaged GapReason = "damaged"
	// GapRevoked means that the topic's owner revoked them.
	GapRevoked GapReason = "revoked"
	// GapExpired means that they expired before they were handed over.
	GapExpired GapReason = "expired"
	// GapOverflow means that the reader's chosen overflow policy dropped them.
	GapOverflow GapReason = "overflow"
	// GapUnreadable means that their publisher did not encrypt them with the private topic's secret.
	GapUnreadable GapReason = "unreadable"
)

// Gap tells a reader exactly what it missed. It is final for that reader.
type Gap struct {
	// Publisher, First and Last name the events. They are zero when only the
	// number is known: the publishers have been forgotten, or the reader resumed
	// from a position so old that the events of several lay between.
	Publisher identity.Engine `json:"publisher,omitzero"`
	First     uint64          `json:"first,omitzero"`
	Last      uint64          `json:"last,omitzero"`
	Count     uint64          `json:"count"`
	Reason    GapReason       `json:"reason"`
}

// String describes the gap in a line.
func (g Gap) String() string {
	missed := fmt.Sprintf("missed %d events", g.Count)
	if g.Count == 1 {
		missed = "missed 1 event"
	}
	if g.Publisher.IsZero() {
		return fmt.Sprintf("%s (%s)", missed, g.Reason)
	}
	return fmt.Sprintf("%s, seq %d-%d of %s (%s)", missed, g.First, g.Last, g.Publisher, g.Reason)
}
