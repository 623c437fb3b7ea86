// Package topicname has the rules for a topic's name in an advert. Every node must reach the same
// verdict, so they use no Unicode tables, which change with the Go release. Names are
// normalised only where a person enters them, by identity.CleanName.
package topicname

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxBytes is the length of the longest name.
	MaxBytes = 255
	// IdentityPrefix starts the text form of a topic's identity, so a name must not start with it.
	IdentityPrefix = "topic:"
)

// Seed returns the seed of a named topic's key. Anyone who knows the name can derive it.
func Seed(name string) [32]byte { return sha256.Sum256([]byte("hearsay/1/topic-name\x00" + name)) }

// Check returns nil for a valid topic name, and otherwise an error that says what is wrong and how to fix it.
func Check(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty; use a name such as chat or logs.error")
	case !utf8.ValidString(name):
		return errors.New("it is not UTF-8; convert it first")
	case len(name) > MaxBytes:
		return fmt.Errorf("it is %d bytes and the limit is %d; shorten it", len(name), MaxBytes)
	case HasIdentityPrefix(name):
		return fmt.Errorf("%q starts a topic's identity; start the name with something else", IdentityPrefix)
	}
	for _, r := range name {
		switch {
		case r == '*' || r == '>':
			return fmt.Errorf("%q belongs in a subscription's pattern; name one topic", r)
		case invisible(r):
			return fmt.Errorf("it holds the blank or control character %U; remove it", r)
		}
	}
	if name[0] == '.' || name[len(name)-1] == '.' || strings.Contains(name, "..") {
		return errors.New("it has an empty segment; put text on both sides of each dot")
	}
	return nil
}

// HasIdentityPrefix reports whether text starts with IdentityPrefix, in either letter case.
func HasIdentityPrefix(text string) bool {
	return len(text) >= len(IdentityPrefix) && strings.EqualFold(text[:len(IdentityPrefix)], IdentityPrefix)
}

// invisible reports whether r is a control, a space, a mark of direction or the byte order mark.
func invisible(r rune) bool {
	switch r {
	case 0x061c, 0x1680, 0x200e, 0x200f, 0x205f, 0x3000, 0xfeff:
		return true
	}
	within := func(first, last rune) bool { return first <= r && r <= last }
	return r <= ' ' || within(0x7f, 0xa0) || within(0x2000, 0x200a) || within(0x2028, 0x202f) || within(0x2066, 0x2069)
}
