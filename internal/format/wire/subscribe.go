package wire

import (
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

const maxSubscribeBytes = 2 << 20

// SubscribeMode says what a Subscribe asks for.
type SubscribeMode uint8

// The modes of a Subscribe.
const (
	// Feed asks for every event that the sender lacks, now and later. The receiver
	// subscribes at its own neighbours to get them, even if it has no reader itself.
	Feed SubscribeMode = iota
	// Repair is like Feed, but the receiver does not subscribe elsewhere on the sender's behalf.
	Repair
	// Watch asks only for Heads frames, and no events.
	Watch
)

// Subscribe asks a neighbour for a topic's events, which makes the sender its child.
// A later Subscribe for the same topic replaces it.
type Subscribe struct {
	messages.TopicRequest
	// To is the neighbour. ID rises with each request to it, so that an old one cannot be replayed.
	To   identity.Node
	ID   uint64
	Mode SubscribeMode
	// Have is the sender's last event of each publisher that it knows.
	Have []messages.Ref
	// Forgotten counts the events of publishers that the sender no longer remembers, and so
	// cannot list in Have. Horizon is the time of the newest of those events.
	Horizon   int64
	Forgotten uint64
	// Recent, unless nil, lets the receiver leave out events older than that.
	Recent *time.Duration
	// Stuck says that the sender could not take the last run, because it lacks events that the run depends on.
	Stuck bool
}

// Sign returns the record, signed by the PubSub engine with key.
func (s *Subscribe) Sign(key identity.Key) []byte {
	body := &pb.Subscribe{
		Topic: s.Topic.Bytes(), To: s.To[:], Id: s.ID, Mode: pb.Subscribe_Mode(s.Mode),
		Horizon: s.Horizon, Forgotten: s.Forgotten, Stuck: s.Stuck,
	}
	for _, ref := range s.Have {
		body.Have = append(body.Have, RefProto(ref))
	}
	if s.Recent != nil {
		body.Recent = new(uint64(max(*s.Recent, 0)))
	}
	return pb.Marshal(record.Subscribe.Sign(key, body))
}

// ParseSubscribe decodes a Subscribe and verifies that signer signed it.
func ParseSubscribe(raw []byte, signer identity.Engine) (*Subscribe, error) {
	var signed pb.Signed
	var body pb.Subscribe
	if err := record.Subscribe.Decode(raw, maxSubscribeBytes, &signed, &body); err != nil {
		return nil, err
	}
	if body.Mode < 0 || body.Mode > pb.Subscribe_WATCH {
		return nil, record.Later("mode of Subscribe")
	}
	var d Decoder
	s := &Subscribe{
		TopicRequest: messages.TopicRequest{Topic: d.Topic(body.Topic)}, To: d.Key(body.To), ID: body.Id, Mode: SubscribeMode(body.Mode),
		Horizon: body.Horizon, Forgotten: body.Forgotten, Stuck: body.Stuck,
	}
	d.require(len(body.Have) <= messages.MaxPublishers, "a Subscribe names more events than there can be publishers")
	var f record.Fields
	for _, p := range body.Have {
		s.Have = append(s.Have, record.DecodeRef[messages.Ref](&f, p))
	}
	d.keepError(f.Err)
	if body.Recent != nil {
		s.Recent = new(time.Duration(min(*body.Recent, 1<<62)))
	}
	if d.Err != nil {
		return nil, d.Err
	}
	if err := record.Subscribe.Verify(identity.PublicKey(signer), signed.Body, signed.Sig); err != nil {
		return nil, err
	}
	return s, nil
}

// Unsubscribe ends a Subscribe.
type Unsubscribe struct {
	messages.TopicRequest
	To identity.Node
	ID uint64
}

// Sign returns the record, signed by the PubSub engine with key.
func (u *Unsubscribe) Sign(key identity.Key) []byte {
	return pb.Marshal(record.Unsubscribe.Sign(key, &pb.Unsubscribe{Topic: u.Topic.Bytes(), To: u.To[:], Id: u.ID}))
}

// ParseUnsubscribe decodes an Unsubscribe and verifies that signer signed it.
func ParseUnsubscribe(raw []byte, signer identity.Engine) (*Unsubscribe, error) {
	var signed pb.Signed
	var body pb.Unsubscribe
	if err := record.Unsubscribe.Decode(raw, record.MaxSmallBytes, &signed, &body); err != nil {
		return nil, err
	}
	var d Decoder
	u := &Unsubscribe{messages.TopicRequest{Topic: d.Topic(body.Topic)}, d.Key(body.To), body.Id}
	if d.Err != nil {
		return nil, d.Err
	}
	if err := record.Unsubscribe.Verify(identity.PublicKey(signer), signed.Body, signed.Sig); err != nil {
		return nil, err
	}
	return u, nil
}

// SubscribeAck answers the Subscribe with the same ID.
type SubscribeAck struct {
	messages.TopicRequest
	ID uint64
	// Refusal says why the Subscribe was refused, and is empty on success.
	// Parser replaces its control characters with '?'.
	Refusal string
}

// UnsubscribeAck answers the Unsubscribe with the same ID.
type UnsubscribeAck struct {
	messages.TopicRequest
	ID uint64
}
