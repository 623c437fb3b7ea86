package record

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// OptionalBytes encodes a key or an ID, and returns nil for the zero one so that its field is omitted.
func OptionalBytes(key [32]byte) []byte {
	if key == [32]byte{} {
		return nil
	}
	return key[:]
}

// ToNanos encodes a time as Unix nanoseconds, and the zero time as 0.
func ToNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// FromNanos undoes ToNanos.
func FromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}

// IsText reports whether s is UTF-8 with no control characters.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) }
