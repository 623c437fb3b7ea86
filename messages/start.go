package messages

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// Start says where in a topic a reader begins. Set at most one field. The zero
// value is now: it misses nothing published from then on and skips the past,
// though in doubt it delivers more.
type Start struct {
	// Beginning starts at the first event that any reachable node retains.
	Beginning bool
	// Time starts at the events published at or after it, by their publishers' clocks.
	Time time.Time
	// Since is now as of an earlier moment, by this node's clock. Unlike Time, it
	// holds however wrong the publishers' clocks are.
	Since time.Time
	// After starts right after a saved position.
	After Position
}

// Position is a place in one node's log of one topic. It can be compared with
// ==, and saved as text. Its fields mean something only to the engine that made it.
type Position struct {
	// Log is the log's random identity.
	Log uint64
	// Entry is the place in the log, and Seq the last event read in that entry.
	Entry, Seq uint64
	// Count is the number of the topic's events up to here.
	Count uint64
	// Tag is a few bytes of that entry, which tell it from another at the same place after a restore.
	Tag uint64
	// Since and ByTime carry on the Start of the reader that came here.
	Since  int64
	ByTime bool
}

// IsZero reports whether p is no position.
func (p Position) IsZero() bool { return p == Position{} }

// String returns the position in letters, digits, "-" and "_".
func (p Position) String() string {
	raw := []byte{'p'}
	if p.ByTime {
		raw[0] = 't'
	}
	for _, v := range []uint64{p.Log, p.Entry, p.Seq, p.Count, uint64(p.Since), p.Tag} {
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
		p = Position{Log: v[0], Entry: v[1], Seq: v[2], Count: v[3], Since: int64(v[4]), Tag: v[5], ByTime: raw[0] == 't'}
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
