package publish

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// fetchPatience is how long a put waits for the first fetch of its topic's values, so as to replace the value that others have.
const fetchPatience = 10 * time.Second

func hasPut(msgs []messages.EngineMessage) bool {
	for i := range msgs {
		if record.IsPut(msgs[i].Attributes) {
			return true
		}
	}
	return false
}

// awaitValues is for a batch that is about to be sent. It waits here, where it holds up no other publish on the topic.
func (s *Service) awaitValues(ctx context.Context, topic identity.Topic, msgs []messages.EngineMessage) error {
	if !hasPut(msgs) {
		return nil
	}
	tables, err := s.env.Tables()
	if err == nil {
		_, err = tables.ViewValues(ctx, topic, fetchPatience)
	}
	return err
}

// completePuts has each put name the versions that it replaces. The caller holds the topic's Sending,
// so a later put of this node knows all that an earlier one did, and can replace it without naming it.
func (s *Service) completePuts(ctx context.Context, topic identity.Topic, msgs []messages.EngineMessage) error {
	if !hasPut(msgs) {
		return nil
	}
	tables, err := s.env.Tables()
	if err != nil {
		return err
	}
	view, err := tables.ViewValues(ctx, topic, 0)
	if err != nil {
		return err
	}
	room := view.Room()
	for i := range msgs {
		m := &msgs[i]
		if !record.IsPut(m.Attributes) {
			continue
		}
		row, err := view.Row(m.Attributes.Key())
		if err != nil {
			return err
		}
		// A deletion, or a value that is no larger than the last, always goes through, since that is how room is made.
		if growth := growthOf(row, m); growth > 0 && m.Protocol.Name != messages.DeletionProtocol {
			room -= growth
			if room < 0 {
				return s.env.Limits.Refuse(limits.Values, "the node has no room for more values; delete some, or raise the limit (--retain-values)")
			}
		}
		m.Attributes = record.WithPut(m.Attributes, row.NextPut(s.env.Publisher))
	}
	return nil
}

// growthOf returns about how much more a row takes once m is its value.
func growthOf(row value.Row, m *messages.EngineMessage) int64 {
	const proofBytes = 400 // for an event in a run of its own
	size := func(m *messages.EngineMessage) int64 {
		_, attributes, _ := record.CutPut(m.Attributes)
		return int64(len(m.Body) + len(attributes))
	}
	if row.HasValue() {
		return size(m) - size(&row.Versions[0].Body)
	}
	return size(m) + proofBytes
}
