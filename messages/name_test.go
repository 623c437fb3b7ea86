package messages_test

import (
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/messages"
)

// What is in NFC depends on the version of Unicode, and nodes must not disagree on what is valid.
func TestAnAdvertsNameIsTakenAsItStands(t *testing.T) {
	const decomposed = "cafe\u0301"
	key := identity.KeyFromSeed(topicname.Seed(decomposed))
	advert := &messages.TopicAdvert{Topic: identity.Topic{Key: key.Public()}, Name: decomposed, Publisher: identity.NewKey().Engine()}
	if err := advert.Sign(key); err != nil {
		t.Fatal(err)
	}
	if _, err := messages.ParseTopicAdvert(advert.Bytes()); err != nil {
		t.Error(err)
	}
	if typed, _, err := identity.NamedTopic(decomposed); err != nil || typed == advert.Topic {
		t.Errorf("the same name, typed, must be normalised into another topic: %s, %v", typed, err)
	}
}
