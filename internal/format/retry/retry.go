// Package retry is what the Router and the PubSub engine say to each other about publishes that may be repeated.
package retry

import (
	"context"
	"crypto/sha256"
	"strconv"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/messages"
)

// Hash is the start of a SHA-256.
type Hash [16]byte

// Claim is the dedupe ID that one event is published under. The zero Claim is none.
type Claim struct{ ID, Content Hash }

// First is the event that was first published under an ID. Its Seq is 0 if there is none.
type First struct {
	messages.Ref
	Content Hash
}

// Batch is mail for PubSub: a batch, and a claim for each message, which is recorded in the same commit as its event.
type Batch struct {
	engine.Batch
	Claims []Claim
}

// Record is a PubSub engine that takes a Batch. One of the user's own may not be.
type Record interface {
	// Recall returns the first event of each claim, once those are durable. No batch with one of their IDs may be under way.
	Recall(context.Context, []Claim) ([]First, error)
	// AwaitHolders waits for the replicas and copies of a batch with no messages, for events that this node has published before.
	AwaitHolders(ctx context.Context, topic identity.Topic, events seqs.Range, batch engine.Batch) error
}

// MaxIDBytes is the longest dedupe ID.
const MaxIDBytes = 512

// CheckID says why text cannot be a dedupe ID.
func CheckID(id string) error {
	if id == "" || len(id) > MaxIDBytes || !record.IsText(id) {
		return record.Malformed("the dedupe ID %.80q must be 1 to %d bytes of UTF-8 with no control characters", id, MaxIDBytes)
	}
	return nil
}

// Nth returns the ID of event n, from 1, in a series that was given one ID: that ID, then ID/2, ID/3 and so on.
func Nth(id string, n uint64) string {
	if n == 1 || id == "" {
		return id
	}
	return id + "/" + strconv.FormatUint(n, 10)
}

// TraceHeaders are those of W3C Trace Context. Each try has its own, so they are no part of an event's content.
var TraceHeaders = []string{"traceparent", "tracestate"}

// ClaimOf returns the claim of a message under an ID. Its expiry is no part of its content either.
func ClaimOf(id string, m *messages.EngineMessage) Claim {
	topic, _ := m.Dst.Topic()
	headers := m.Attributes.Headers()
	for _, name := range TraceHeaders {
		delete(headers, name)
	}
	attributes, _ := messages.NewAttributes(m.Attributes.Key(), headers) // they are part of valid ones
	content := sha256.New()
	content.Write(pb.Marshal(&pb.EngineMessage{Protocol: &pb.Protocol{Name: m.Protocol.Name, Version: m.Protocol.Version}, Attributes: []byte(attributes)}))
	content.Write(strconv.AppendBool([]byte{0}, record.IsPut(m.Attributes))) // no field starts with 0
	content.Write(m.Body)
	name := sha256.Sum256(append(topic.Bytes(), id...))
	return Claim{Hash(name[:]), Hash(content.Sum(nil))}
}
