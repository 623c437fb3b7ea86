package identity

import (
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/hearsay/hearsay/internal/format/topicname"
)

// MaxNameBytes is the length of the longest topic name, in UTF-8 after normalisation.
const MaxNameBytes = topicname.MaxBytes

const (
	ownedPrefix = topicname.IdentityPrefix + "o"
	namedPrefix = topicname.IdentityPrefix + "n"
)

// Topic names a topic. A named topic derives its key from its name, so anyone
// may publish on it. An owned topic has a random key, whose holder grants publishers.
type Topic struct {
	// Key verifies the topic's adverts.
	Key PublicKey
	// Owned is false for a named topic.
	Owned bool
}

// OwnedTopic returns the identity of the topic that key owns.
func OwnedTopic(key Key) Topic { return Topic{Key: key.Public(), Owned: true} }

// NamedTopic returns the identity of the topic called name, and the key that
// the name gives to everyone.
func NamedTopic(name string) (Topic, Key, error) {
	name, err := CleanName(name)
	if err != nil {
		return Topic{}, Key{}, err
	}
	key := KeyFromSeed(topicname.Seed(name))
	return Topic{Key: key.Public()}, key, nil
}

// CleanName returns name in Unicode NFC, or says why it cannot name a topic.
// A name is one or more segments joined by dots. It is case-sensitive, and holds
// no spaces, control characters, "*" or ">".
func CleanName(name string) (string, error) {
	name = norm.NFC.String(name)
	if err := topicname.Check(name); err != nil {
		return "", fmt.Errorf("%w topic name %.80q: %w", ErrBadName, name, err)
	}
	return name, nil
}

// IsTopicIdentity reports whether text is meant as a topic's identity and not as a name.
func IsTopicIdentity(text string) bool { return topicname.HasIdentityPrefix(strings.TrimSpace(text)) }

// ParseTopic reads the form that Topic.String writes, in either letter case.
func ParseTopic(text string) (Topic, error) {
	prefix := ownedPrefix
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), namedPrefix) {
		prefix = namedPrefix
	}
	key, err := parse(prefix, "topic identity", text)
	if err != nil {
		return Topic{}, err
	}
	return Topic{Key: key, Owned: prefix == ownedPrefix}, nil
}

// IsZero reports whether t names no topic.
func (t Topic) IsZero() bool { return t == Topic{} }

// String returns "topic:", then "o" for owned or "n" for named, then 56 letters and digits.
func (t Topic) String() string {
	if t.Owned {
		return format(ownedPrefix, t.Key)
	}
	return format(namedPrefix, t.Key)
}

// Bytes returns the form that records hold: 0 for named or 1 for owned, then the key.
func (t Topic) Bytes() []byte {
	raw := append(make([]byte, 1, 1+len(t.Key)), t.Key[:]...)
	if t.Owned {
		raw[0] = 1
	}
	return raw
}

// TopicFromBytes reads the form that Topic.Bytes writes.
func TopicFromBytes(raw []byte) (Topic, error) {
	if len(raw) != 1+len(PublicKey{}) || raw[0] > 1 {
		return Topic{}, fmt.Errorf("%w topic identity of %d bytes", ErrBadName, len(raw))
	}
	return Topic{Key: PublicKey(raw[1:]), Owned: raw[0] == 1}, nil
}

// MarshalText implements encoding.TextMarshaler.
func (t Topic) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Topic) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTopic(string(text))
	return err
}
