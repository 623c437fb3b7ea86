package identity

import (
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// ErrBadName is wrapped by every error about a badly written identity or topic name.
var ErrBadName = errors.New("malformed")

var alphabet = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// checkSize makes key and checksum 35 bytes, which is 56 characters with no spare bits.
const checkSize = 3

// format writes prefix, then key and a checksum in base32. The checksum covers
// the prefix, so a typing slip never names somebody else.
func format(prefix string, key PublicKey) string {
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(append([]byte(prefix), key[:]...)))
	return prefix + alphabet.EncodeToString(append(key[:], sum[:checkSize]...))
}

func parse(prefix, what, text string) (PublicKey, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	digits, ok := strings.CutPrefix(clean, prefix)
	if !ok {
		return PublicKey{}, fmt.Errorf("%w %s %.80q: it must start with %q", ErrBadName, what, text, prefix)
	}
	raw, err := alphabet.DecodeString(digits)
	if err != nil || len(raw) != len(PublicKey{})+checkSize || format(prefix, PublicKey(raw)) != clean {
		return PublicKey{}, fmt.Errorf("%w %s %.80q: a character is wrong or missing; copy it again", ErrBadName, what, text)
	}
	return PublicKey(raw), nil
}
