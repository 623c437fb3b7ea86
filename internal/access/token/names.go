package token

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/hearsay/hearsay/internal/format/retry"
)

// ownPrefix starts the readers' names and dedupe IDs that belong to a token. They go by its name, so that its replacement carries on.
const ownPrefix = "token:"

var nameForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,47}$`)

func checkName(name string) error {
	switch {
	case strings.Contains(name, secretPrefix):
		return malformed("that looks like a token's secret; give its name, which may not hold %q", secretPrefix)
	case !nameForm.MatchString(name):
		return malformed("the token's name %.60q must be 1 to 48 of the letters a-z and A-Z, digits and ._-, and start with a letter or a digit", name)
	}
	return nil
}

// Reader returns the node's name for what the token's client calls a durable reader, a group or a subscription.
// No other token can name it. The empty name stays empty.
func (t *Token) Reader(name string) string {
	if name == "" {
		return ""
	}
	return ReaderOf(t.Name, name)
}

// ReaderOf is Reader for the name of a token, which may have ended.
func ReaderOf(token, name string) string { return ownPrefix + token + "/" + name }

// OwnReader undoes Reader, and reports whether the reader is the token's.
func (t *Token) OwnReader(onNode string) (name string, own bool) {
	return strings.CutPrefix(onNode, ownPrefix+t.Name+"/")
}

// DedupeID returns the node's dedupe ID for one that the token's client gives. The empty ID stays empty.
func (t *Token) DedupeID(id string) (string, error) {
	if id == "" {
		return "", nil
	}
	// The hash leaves the client an ID of the full length.
	return fmt.Sprintf("%s%s/%x", ownPrefix, t.Name, sha256.Sum256([]byte(id))), retry.CheckID(id)
}
