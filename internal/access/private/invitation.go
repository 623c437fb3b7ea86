// Package private encrypts the payloads of private topics end to end.
//
// A private topic has one random secret, which an invitation carries under the
// signature of the topic's key. Payloads are sealed with XChaCha20-Poly1305 and a
// random nonce, and are bound to the topic and to their sender. Sizes, times,
// publishers and tags are not hidden, and the secret is never replaced.
package private

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

const (
	// prefix starts as a topic's identity does, so that an invitation given in a
	// topic's place is refused, and is never advertised as a name.
	prefix        = "topic:invitation:"
	signedPrefix  = "hearsay/1/invitation\x00"
	keyBytes      = len(identity.PublicKey{})
	secretOffset  = keyBytes + len(identity.Signature{})
	rawBytes      = secretOffset + chacha20poly1305.KeySize
	base32Letters = "abcdefghijklmnopqrstuvwxyz234567"
)

func encoding() *base32.Encoding {
	return base32.NewEncoding(base32Letters).WithPadding(base32.NoPadding)
}

// Invitation holds a private topic's secret. Printing or logging one shows only
// the topic. Its methods are safe for concurrent use.
type Invitation struct {
	topic identity.Topic
	// raw is the topic's key, its signature and the secret. The secret is last, beyond
	// the part of a mistaken argument that an error quotes.
	raw  *[rawBytes]byte
	aead cipher.AEAD
	// hashKey is derived from the secret, for HashKey.
	hashKey *[sha256.Size]byte
}

// New returns an invitation, with a new secret, to the topic that topicKey owns.
func New(topicKey identity.Key) *Invitation {
	raw, public := new([rawBytes]byte), topicKey.Public()
	copy(raw[:], public[:])
	_, _ = rand.Read(raw[secretOffset:]) // documented never to fail
	sig := topicKey.Sign(statement(raw))
	copy(raw[keyBytes:], sig[:])
	return fromRaw(raw)
}

func statement(raw *[rawBytes]byte) []byte {
	return slices.Concat([]byte(signedPrefix), raw[:keyBytes], raw[secretOffset:])
}

func fromRaw(raw *[rawBytes]byte) *Invitation {
	aead, _ := chacha20poly1305.NewX(raw[secretOffset:]) // it fails only for a key of another size
	return &Invitation{identity.Topic{Key: identity.PublicKey(raw[:keyBytes]), Owned: true}, raw, aead, deriveHashKey(raw[secretOffset:])}
}

// Resembles reports whether text is meant as an invitation.
func Resembles(text string) bool { return strings.Contains(strings.ToLower(text), prefix) }

// Parse reads what Reveal writes, in either letter case, in quotes or wrapped over
// lines. Its errors quote none of text.
func Parse(text string) (*Invitation, error) {
	text = strings.Trim(strings.ToLower(strings.Join(strings.Fields(text), "")), "\ufeff\"'")
	refuse := func(why string) (*Invitation, error) {
		return nil, fmt.Errorf("%w: %s; `hearsay topic invitation TOPIC` prints it on a node that has it", messages.ErrMalformed, why)
	}
	body, ok := strings.CutPrefix(text, prefix)
	switch {
	case text == "":
		return refuse("the invitation is empty")
	case !ok:
		return refuse("that is no invitation, since it does not start with " + prefix)
	case Resembles(body):
		return refuse("that is more than one invitation, and each needs a call of its own")
	}
	raw, err := encoding().DecodeString(body)
	if err != nil || len(raw) != rawBytes {
		return refuse(fmt.Sprintf("the invitation must be %d letters and digits after %s, and this one is cut short or has more in it", encoding().EncodedLen(rawBytes), prefix))
	}
	v := fromRaw((*[rawBytes]byte)(raw))
	// Otherwise a stranger could have a publisher seal its events with a secret of the stranger's.
	if !v.topic.Key.Verify(statement(v.raw), identity.Signature(raw[keyBytes:secretOffset])) {
		return refuse("the invitation is mistyped, or was not made by the topic's owner")
	}
	return v, nil
}

// Topic returns the topic that the invitation opens.
func (v *Invitation) Topic() identity.Topic { return v.topic }

// Reveal returns the invitation as one word, secret included.
func (v *Invitation) Reveal() string { return prefix + encoding().EncodeToString(v.raw[:]) }

// String names the invitation without revealing it.
func (v *Invitation) String() string { return "invitation to " + v.topic.String() }

// LogValue implements slog.LogValuer.
func (v *Invitation) LogValue() slog.Value { return slog.StringValue(v.String()) }
