// Package identity holds Hearsay's keys and the typed names derived from them.
//
// Engines, nodes, topics, relays and domains are all named by Ed25519 public
// keys. Each has its own type, so that one cannot stand in for another, and a
// text form that survives a shell, a URL and a double click. Parsing
// takes surrounding blanks, and its errors wrap [ErrBadName]. Identities can be
// compared with == and used as map keys, and a [Key] never prints its secret.
package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"log/slog"

	"github.com/hearsay/hearsay/internal/format/signature"
)

// Signature is an Ed25519 signature.
type Signature [ed25519.SignatureSize]byte

// PublicKey is an Ed25519 public key.
type PublicKey [ed25519.PublicKeySize]byte

// Verify reports whether sig is this key's signature over message.
func (p PublicKey) Verify(message []byte, sig Signature) bool {
	return signature.Verify(p, message, sig)
}

// Key is an Ed25519 private key. Printing or logging one shows only its public half.
type Key struct {
	private *[ed25519.PrivateKeySize]byte
}

// NewKey returns a random key.
func NewKey() Key {
	var seed [ed25519.SeedSize]byte
	_, _ = rand.Read(seed[:]) // documented never to fail
	return KeyFromSeed(seed)
}

// KeyFromSeed returns the key that seed determines.
func KeyFromSeed(seed [32]byte) Key {
	return Key{(*[ed25519.PrivateKeySize]byte)(ed25519.NewKeyFromSeed(seed[:]))}
}

// IsZero reports whether k is the zero Key, which cannot sign.
func (k Key) IsZero() bool { return k.private == nil }

// Seed returns the secret from which KeyFromSeed rebuilds k.
func (k Key) Seed() [32]byte { return [32]byte(k.private[:ed25519.SeedSize]) }

// Public returns the public half of k.
func (k Key) Public() PublicKey { return PublicKey(k.private[ed25519.SeedSize:]) }

// Sign signs message.
func (k Key) Sign(message []byte) Signature {
	return Signature(ed25519.Sign(k.private[:], message))
}

// Engine returns the identity of the engine that holds k.
func (k Key) Engine() Engine { return Engine(k.Public()) }

// Node returns the identity of the node whose Router holds k.
func (k Key) Node() Node { return Node(k.Public()) }

// String names the key without revealing it.
func (k Key) String() string {
	if k.IsZero() {
		return "no key"
	}
	return "private key of " + k.Engine().String()
}

// LogValue implements slog.LogValuer.
func (k Key) LogValue() slog.Value { return slog.StringValue(k.String()) }
