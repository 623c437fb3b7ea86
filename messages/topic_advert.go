package messages

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/topicname"
)

// AdvertState says what a TopicAdvert does.
type AdvertState uint8

// The states of a TopicAdvert. Only an owned topic can be revoked or deleted, and both are final.
const (
	// AdvertActive lets the publisher publish.
	AdvertActive AdvertState = iota
	// AdvertWithdrawn stops advertising the publisher. Its events stand.
	AdvertWithdrawn
	// AdvertRevoked ends the publisher's events at LastSeq.
	AdvertRevoked
	// AdvertDeleted ends the whole topic, and names no publisher.
	AdvertDeleted
)

// TopicAdvert lets one publisher publish on a topic. The topic's key signs it.
type TopicAdvert struct {
	Topic identity.Topic
	// Name is set on a named topic, and derives Topic.
	Name      string
	Tags      []string
	Publisher identity.Engine
	Created   time.Time
	// Version orders the adverts for one topic and publisher.
	Version uint64
	State   AdvertState
	// LastSeq is the last event that stands, when State is AdvertRevoked.
	LastSeq uint64
	// Private says that the topic's payloads are encrypted end to end.
	Private bool
	Sig     identity.Signature

	hiddenBytes
}

// hiddenBytes holds an advert as it was signed.
type hiddenBytes = record.Hidden[[]byte]

// Sign checks the advert and signs it with the topic's key. A zero Created
// becomes the present, and a zero Version becomes Created in nanoseconds.
func (a *TopicAdvert) Sign(topicKey identity.Key) error {
	if topicKey.Public() != a.Topic.Key {
		return fmt.Errorf("%w: only the key of %s can sign its adverts", ErrNotCreator, a.Topic)
	}
	if a.Created.IsZero() {
		a.Created = time.Now()
	}
	if a.Version == 0 {
		a.Version = uint64(a.Created.UnixNano())
	}
	if err := a.check(); err != nil {
		return err
	}
	signed := record.TopicAdvert.Sign(topicKey, &pb.TopicAdvert{
		Topic: a.Topic.Bytes(), Name: a.Name, Tags: a.Tags, Publisher: record.OptionalBytes(a.Publisher),
		Created: record.ToNanos(a.Created), Version: a.Version, State: pb.TopicAdvert_State(a.State),
		LastSeq: a.LastSeq, Private: a.Private,
	})
	a.Sig = identity.Signature(signed.Sig)
	*record.Part(&a.hiddenBytes) = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Topic{Topic: signed}})
	return nil
}

// Bytes returns the advert in the form that ParseTopicAdvert verifies, or nil until it is signed.
func (a *TopicAdvert) Bytes() []byte { return *record.Part(&a.hiddenBytes) }

// Allows reports whether the advert vouches for its publisher's event seq.
func (a *TopicAdvert) Allows(seq uint64) bool {
	return a.State < AdvertRevoked || a.State == AdvertRevoked && seq <= a.LastSeq
}

// ParseTopicAdvert decodes an advert and verifies that the topic's key signed it.
func ParseTopicAdvert(raw []byte) (*TopicAdvert, error) {
	outer, err := record.OpenAdvert(raw)
	if err != nil {
		return nil, err
	}
	signed := outer.GetTopic()
	if signed == nil {
		return nil, record.Malformed("an advert of another kind stands for a topic's")
	}
	body, err := record.OpenTopicAdvert(signed)
	if err != nil {
		return nil, err
	}
	var f record.Fields
	a := &TopicAdvert{
		Topic: f.Topic(body.Topic), Name: body.Name, Tags: body.Tags,
		Publisher: f.OptionalKey("publisher", body.Publisher), Created: record.FromNanos(body.Created),
		Version: body.Version, State: AdvertState(body.State), LastSeq: body.LastSeq, Private: body.Private, Sig: f.Signature(signed.GetSig()),
	}
	record.SetPart(a, pb.Marshal(&pb.Advert{Kind: &pb.Advert_Topic{Topic: record.Bare(signed)}}))
	if err := cmp.Or(f.Err, a.check()); err != nil {
		return nil, err
	}
	if err := record.TopicAdvert.Verify(a.Topic.Key, signed.Body, signed.Sig); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *TopicAdvert) check() error {
	if len(a.Tags) > MaxTags {
		return fmt.Errorf("%w: %d tags, and an advert holds at most %d", ErrTooLarge, len(a.Tags), MaxTags)
	}
	var f record.Fields
	for _, tag := range a.Tags {
		f.Require(tag != "" && len(tag) <= MaxTagBytes && record.IsText(tag),
			"tag %.80q must be 1 to %d bytes of UTF-8 with no control characters", tag, MaxTagBytes)
	}
	f.Require(a.State <= AdvertDeleted, "advert in unknown state %d", a.State)
	f.Require(a.Publisher.IsZero() == (a.State == AdvertDeleted), "an advert names a publisher, unless it deletes the topic")
	if a.Topic.Owned {
		f.Require(a.Name == "", "an owned topic has no name")
		return f.Err
	}
	f.Require(a.State < AdvertRevoked && !a.Private, "a named topic is open to all: it cannot be private or deleted, nor its publishers revoked")
	f.Require(topicname.Check(a.Name) == nil && identity.KeyFromSeed(topicname.Seed(a.Name)).Public() == a.Topic.Key,
		"the name %.80q does not derive %s", a.Name, a.Topic)
	return f.Err
}
