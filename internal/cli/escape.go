package cli

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// appendEscaped appends text with a visible escape for whatever could steer a
// terminal, reorder a line or fake another. Escaped JSON keeps its meaning.
func appendEscaped(to, text []byte, isJSON bool) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		broken := r == utf8.RuneError && size == 1
		switch {
		case !broken && !isControl(r), isJSON && r == '\n': // in JSON, a bare newline is only layout
			to = append(to, text[:size]...)
		case r == '\n':
			to = append(to, `\n`...)
		case r == '\r':
			to = append(to, `\r`...)
		case size == 1 && !isJSON:
			to = fmt.Appendf(to, `\x%02x`, text[0])
		default:
			to = fmt.Appendf(to, `\u%04x`, r)
		}
		text = text[size:]
	}
	return to
}

// isControl reports whether r can steer a terminal, or reorder or break a line.
func isControl(r rune) bool {
	return r != '\t' && unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
