package record

import "github.com/hearsay/hearsay/identity"

// Fields converts the byte fields of a decoded record, and keeps the first fault in Err.
type Fields struct{ Err error }

// Require notes a fault unless ok.
func (f *Fields) Require(ok bool, format string, args ...any) {
	if !ok && f.Err == nil {
		f.Err = Malformed(format, args...)
	}
}

// Key converts a key or an ID.
func (f *Fields) Key(name string, raw []byte) (key [32]byte) {
	if len(raw) != len(key) {
		f.Require(false, "%s has %d bytes, not 32", name, len(raw))
	}
	copy(key[:], raw)
	return key
}

// OptionalKey converts a key that is left out when it is zero.
func (f *Fields) OptionalKey(name string, raw []byte) (key [32]byte) {
	if len(raw) == 0 {
		return key
	}
	return f.Key(name, raw)
}

// Signature converts a signature.
func (f *Fields) Signature(raw []byte) (sig identity.Signature) {
	f.Require(len(raw) == len(sig), "a signature has %d bytes, not 64", len(raw))
	copy(sig[:], raw)
	return sig
}

// Topic converts a topic's identity.
func (f *Fields) Topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	f.Require(err == nil, "%v", err)
	return topic
}
