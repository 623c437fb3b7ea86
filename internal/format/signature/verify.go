// Package signature checks Ed25519 signatures, and accepts exactly those that crypto/ed25519 does.
//
// At low rates that check is the largest part of each hop. curve25519-voi does it in two thirds of the standard
// library's time, and a table of a busy publisher's key halves that again. No secret key comes here.
package signature

import (
	"crypto/sha512"
	"maps"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

const (
	// A table takes 40 KiB, and as long to make as it saves in about ten checks.
	maxTables = 64
	// A key has a table while it has at least busyChecks of each period's checks.
	period     = 4096
	busyChecks = 32
)

var asStandard = &voi.Options{Verify: voi.VerifyOptionsStdLib}

// Verify reports whether sig is key's signature over message.
func Verify(key [32]byte, message []byte, sig [64]byte) bool {
	table := tables.of(key)
	if table == nil {
		return voi.VerifyWithOptions(key[:], message, sig[:], asStandard)
	}
	// As in section 5.1.7 of RFC 8032, with no cofactor: R must be the encoding of [S]B - [k]A.
	s, err := scalar.NewFromCanonicalBytes(sig[32:])
	if err != nil {
		return false
	}
	hash := sha512.New()
	for _, part := range [][]byte{sig[:32], key[:], message} {
		hash.Write(part)
	}
	k, _ := scalar.NewFromBytesModOrderWide(hash.Sum(nil)) // it fails only on another length
	var sB, kA curve.EdwardsPoint
	var r curve.CompressedEdwardsY
	r.SetEdwardsPoint(sB.Sub(sB.MulBasepoint(curve.ED25519_BASEPOINT_TABLE, s), kA.MulBasepoint(table, k)))
	return [32]byte(r) == [32]byte(sig[:32])
}

var tables = tableCache{checks: map[[32]byte]int{}, byKey: map[[32]byte]*curve.EdwardsBasepointTable{}}

// tableCache holds the multiples of the keys that are checked most.
type tableCache struct {
	mu sync.Mutex
	// checks counts those of this period by key, and total all of them.
	checks map[[32]byte]int
	total  int
	byKey  map[[32]byte]*curve.EdwardsBasepointTable
}

// of counts a check, and returns the key's table or nil.
func (c *tableCache) of(key [32]byte) *curve.EdwardsBasepointTable {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == period {
		maps.DeleteFunc(c.byKey, func(key [32]byte, _ *curve.EdwardsBasepointTable) bool { return c.checks[key] < busyChecks })
		clear(c.checks)
		c.total = 0
	}
	c.total++
	c.checks[key]++
	if c.checks[key] == busyChecks && c.byKey[key] == nil && len(c.byKey) < maxTables {
		if point, err := new(curve.EdwardsPoint).SetCompressedY((*curve.CompressedEdwardsY)(&key)); err == nil {
			c.byKey[key] = curve.NewEdwardsBasepointTable(point)
		}
	}
	return c.byKey[key]
}
