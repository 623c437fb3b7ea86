package messages

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/hearsay/hearsay/internal/format/place"
)

// Position is a place in one node's log of one topic. It is opaque: get one from an
// event or a gap, compare it with ==, and save it as text.
type Position place.Sealed

// IsZero reports whether p is no position.
func (p Position) IsZero() bool { return p == Position{} }

// String returns the position in letters, digits, "-" and "_".
func (p Position) String() string {
	raw, at := []byte{'p'}, place.Of(p)
	if at.ByTime {
		raw[0] = 't'
	}
	for _, v := range []uint64{at.Log, at.Entry, at.Seq, at.Count, uint64(at.Since), at.Tag} {
		raw = binary.AppendUvarint(raw, v)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// ParsePosition reads the form that Position.String writes.
func ParsePosition(text string) (Position, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	var p Position
	if raw, err := base64.RawURLEncoding.DecodeString(text); err == nil && len(raw) > 0 {
		var v [6]uint64
		rest := raw[1:]
		for i := range v {
			var n int
			v[i], n = binary.Uvarint(rest)
			rest = rest[max(n, 0):]
		}
		p = place.Seal[Position](place.Place{Log: v[0], Entry: v[1], Seq: v[2], Count: v[3], Since: int64(v[4]), Tag: v[5], ByTime: raw[0] == 't'})
	}
	if p.String() != text {
		return Position{}, fmt.Errorf("%w: position %.80q is not one that a node gave out; copy it again", ErrMalformed, text)
	}
	return p, nil
}

// MarshalText implements encoding.TextMarshaler.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}
