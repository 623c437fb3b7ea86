package messages

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
)

// fields converts the byte fields of a decoded record, and keeps the first fault.
type fields struct{ err error }

func (f *fields) require(ok bool, format string, args ...any) {
	if !ok && f.err == nil {
		f.err = record.Malformed(format, args...)
	}
}

func (f *fields) key(name string, raw []byte) (key [32]byte) {
	if len(raw) != len(key) {
		f.require(false, "%s has %d bytes, not 32", name, len(raw))
	}
	copy(key[:], raw)
	return key
}

func (f *fields) optionalKey(name string, raw []byte) (key [32]byte) {
	if len(raw) == 0 {
		return key
	}
	return f.key(name, raw)
}

func (f *fields) signature(raw []byte) (sig identity.Signature) {
	f.require(len(raw) == len(sig), "a signature has %d bytes, not 64", len(raw))
	copy(sig[:], raw)
	return sig
}

func (f *fields) topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	f.require(err == nil, "%v", err)
	return topic
}
