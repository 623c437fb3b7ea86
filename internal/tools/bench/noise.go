package bench

import "crypto/rand"

// noiseBytes is how much goes by before a payload comes again, which is further than a link's compression looks back.
const noiseBytes = 256 << 10

// Noise gives payloads that do not compress, alone or together, at almost no cost.
type Noise struct {
	pool     []byte
	size, at int
}

// NewNoise returns a source of payloads of that size.
func NewNoise(size int) *Noise {
	n := &Noise{pool: make([]byte, noiseBytes+size), size: size}
	_, _ = rand.Read(n.pool) // it never fails
	return n
}

// Next returns a payload, which the caller must not change.
func (n *Noise) Next() []byte {
	n.at = (n.at + n.size) % noiseBytes
	return n.pool[n.at : n.at+n.size]
}
