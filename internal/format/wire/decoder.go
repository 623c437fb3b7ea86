package wire

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Decoder checks protobuf fields and converts them to this module's types. It keeps the first
// error in Err, so a caller can convert many fields and check once. After an error, discard the results.
type Decoder struct{ Err error }

// keepError records err, which may be nil, unless there is an earlier error.
func (d *Decoder) keepError(err error) {
	if d.Err == nil {
		d.Err = err
	}
}

// require records a messages.ErrMalformed that describes the problem, unless ok.
func (d *Decoder) require(ok bool, problem string) {
	if !ok {
		d.keepError(fmt.Errorf("%w: %s", messages.ErrMalformed, problem))
	}
}

// Key converts a 32-byte key or ID.
func (d *Decoder) Key(raw []byte) (key [32]byte) {
	d.require(len(raw) == len(key), "a key is not 32 bytes")
	copy(key[:], raw)
	return key
}

// OptionalKey is Key for a field that may be empty, which gives the zero key.
func (d *Decoder) OptionalKey(raw []byte) (key [32]byte) {
	if len(raw) == 0 {
		return key
	}
	return d.Key(raw)
}

func (d *Decoder) signature(raw []byte) (sig identity.Signature) {
	d.require(len(raw) == len(sig), "a signature is not 64 bytes")
	copy(sig[:], raw)
	return sig
}

// Topic converts a topic's identity.
func (d *Decoder) Topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	d.require(err == nil, "a topic's identity is not a kind and 32 bytes")
	return topic
}

// optionalTopic is Topic for a field that may be empty.
func (d *Decoder) optionalTopic(raw []byte) identity.Topic {
	if len(raw) == 0 {
		return identity.Topic{}
	}
	return d.Topic(raw)
}

func optionalTopicBytes(topic identity.Topic) []byte {
	if topic.IsZero() {
		return nil
	}
	return topic.Bytes()
}

// packed checks a list of at most so many items of one size, and returns nil after any error.
func (d *Decoder) packed(raw []byte, itemSize, most int) []byte {
	d.require(len(raw)%itemSize == 0 && len(raw)/itemSize <= most, "a list has the wrong length")
	if d.Err != nil {
		return nil
	}
	return raw
}
