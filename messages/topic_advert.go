package messages

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
)

// AdvertState says what a TopicAdvert does.
type AdvertState uint8

// The states of a TopicAdvert. Only an owned topic can be revoked or deleted, and both are final.
const (
	// Active lets the publisher publish.
	Active AdvertState = iota
	// Withdrawn stops advertising the publisher. Its events stand.
	Withdrawn
	// Revoked ends the publisher's events at LastSeq.
	Revoked
	// Deleted ends the whole topic, and names no publisher.
	Deleted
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
	// LastSeq is the last event that stands, when State is Revoked.
	LastSeq uint64
	// Private says that the topic's payloads are encrypted end to end.
	Private bool
	Sig     identity.Signature

	raw []byte
}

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
	signed := kindTopicAdvert.sign(topicKey, &pb.TopicAdvert{
		Topic: a.Topic.Bytes(), Name: a.Name, Tags: a.Tags, Publisher: optionalBytes(a.Publisher),
		Created: toNanos(a.Created), Version: a.Version, State: pb.TopicAdvert_State(a.State),
		LastSeq: a.LastSeq, Private: a.Private,
	})
	a.Sig = identity.Signature(signed.Sig)
	a.raw = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Topic{Topic: signed}})
	return nil
}

// Bytes implements Advert.
func (a *TopicAdvert) Bytes() []byte { return a.raw }

// Allows reports whether the advert vouches for its publisher's event seq.
func (a *TopicAdvert) Allows(seq uint64) bool {
	return a.State < Revoked || a.State == Revoked && seq <= a.LastSeq
}

// ParseTopicAdvert decodes and verifies an advert that must be a TopicAdvert.
func ParseTopicAdvert(raw []byte) (*TopicAdvert, error) {
	advert, err := ParseAdvert(raw)
	if err != nil {
		return nil, err
	}
	topicAdvert, ok := advert.(*TopicAdvert)
	if !ok {
		return nil, malformed("an advert of another kind stands for a topic's")
	}
	return topicAdvert, nil
}

func parseTopicAdvert(signed *pb.Signed, verify bool) (Advert, error) {
	var body pb.TopicAdvert
	if err := kindTopicAdvert.open(signed, maxTopicAdvertBytes, &body); err != nil {
		return nil, err
	}
	if body.State < 0 || body.State > pb.TopicAdvert_DELETED {
		return nil, later("state of an advert")
	}
	var f fields
	a := &TopicAdvert{
		Topic: f.topic(body.Topic), Name: body.Name, Tags: body.Tags,
		Publisher: f.optionalKey("publisher", body.Publisher), Created: fromNanos(body.Created),
		Version: body.Version, State: AdvertState(body.State), LastSeq: body.LastSeq, Private: body.Private,
		Sig: f.signature(signed.Sig), raw: pb.Marshal(&pb.Advert{Kind: &pb.Advert_Topic{Topic: signed}}),
	}
	if f.err == nil && verify {
		if f.err = a.check(); f.err == nil {
			f.err = kindTopicAdvert.verify(a.Topic.Key, signed.Body, signed.Sig)
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	return a, nil
}

func (a *TopicAdvert) check() error {
	if len(a.Tags) > MaxTags {
		return fmt.Errorf("%w: %d tags, and an advert holds at most %d", ErrTooLarge, len(a.Tags), MaxTags)
	}
	var f fields
	for _, tag := range a.Tags {
		f.require(tag != "" && len(tag) <= MaxTagBytes && isText(tag),
			"tag %.80q must be 1 to %d bytes of UTF-8 with no control characters", tag, MaxTagBytes)
	}
	f.require(a.State <= Deleted, "advert in unknown state %d", a.State)
	f.require(a.Publisher.IsZero() == (a.State == Deleted), "an advert names a publisher, unless it deletes the topic")
	if a.Topic.Owned {
		f.require(a.Name == "", "an owned topic has no name")
		return f.err
	}
	f.require(a.State < Revoked && !a.Private, "a named topic is open to all: it cannot be private or deleted, nor its publishers revoked")
	derived, _, err := identity.NamedTopic(a.Name)
	clean, _ := identity.CleanName(a.Name)
	f.require(err == nil && derived == a.Topic && clean == a.Name, "the name %.80q does not derive %s", a.Name, a.Topic)
	return f.err
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) }
