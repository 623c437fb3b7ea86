// Package textfile reads small text files as editors and shells really save them.
package textfile

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text that is UTF-8, or UTF-16 with a byte order mark, as UTF-8
// with no such mark and with LF line endings. Its error reads on from the file's
// name, and quotes none of the text.
func Decode(raw []byte) (string, error) {
	raw, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), raw)
	text := string(raw)
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("is not UTF-8 text; save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}
