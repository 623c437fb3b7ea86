package packet

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsText reports whether s may be a string in a packet. The standard lets a receiver close the connection at a control
// character or a noncharacter, and Mosquitto's clients do. So one message with either could shut them out for good.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, disallowed) }

// ToText replaces whatever keeps s from being text with U+FFFD.
func ToText(s string) string {
	return strings.Map(func(r rune) rune {
		if disallowed(r) {
			return utf8.RuneError
		}
		return r
	}, s)
}

func disallowed(r rune) bool {
	return unicode.IsControl(r) || 0xfdd0 <= r && r <= 0xfdef || r&0xfffe == 0xfffe
}

// IsName reports whether text may be the topic name of a message.
func IsName(text string) bool { return text != "" && !strings.ContainsAny(text, "+#") }
