package record

import "github.com/hearsay/hearsay/identity"

// Fields checks and converts the byte fields of a decoded record. It keeps the
// first error in Err, so a caller can convert many fields and check once.
type Fields struct{ Err error }

// Require records an ErrMalformed with the given message, unless ok.
func (f *Fields) Require(ok bool, format string, args ...any) {
	if !ok && f.Err == nil {
		f.Err = Malformed(format, args...)
	}
}

// Key converts a 32-byte key or ID. name is the field's name, for the error.
func (f *Fields) Key(name string, raw []byte) (key [32]byte) {
	if len(raw) != len(key) {
		f.Require(false, "%s has %d bytes, not 32", name, len(raw))
	}
	copy(key[:], raw)
	return key
}

// OptionalKey is Key for a field that may be empty, which gives the zero key.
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
