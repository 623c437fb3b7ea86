package messages

import (
	"encoding/hex"

	"github.com/hearsay/hearsay/internal/format/record"
)

// ID names an event. It is the SHA-256 of the event's fields, and so of all its publisher's earlier events.
type ID [32]byte

// String returns the ID in hexadecimal.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether the ID is not known.
func (id ID) IsZero() bool { return id == ID{} }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return record.Malformed("event ID %.80q is not 64 hexadecimal digits", text)
	}
	*id = ID(raw)
	return nil
}
