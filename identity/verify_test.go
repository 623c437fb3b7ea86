package identity_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

// Nodes that disagreed on one signature would split the network.
func TestVerifyAgreesWithTheStandardLibrary(t *testing.T) {
	verdicts := map[bool]int{}
	compare := func(key identity.PublicKey, message []byte, sig identity.Signature) {
		t.Helper()
		want := ed25519.Verify(key[:], message, sig[:])
		if verdicts[want]++; key.Verify(message, sig) != want {
			t.Fatalf("key %x, message %x, signature %x: want %t", key, message, sig, want)
		}
	}
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 300 {
		var seed [32]byte
		message := make([]byte, 1+random.IntN(200))
		_, _ = source.Read(seed[:])
		_, _ = source.Read(message)
		key := identity.KeyFromSeed(seed)
		public, sig := key.Public(), key.Sign(message)
		compare(public, message, sig)
		for _, part := range [][]byte{public[:], message, sig[:32], sig[32:]} {
			at, bit := random.IntN(len(part)), byte(1)<<random.IntN(8)
			part[at] ^= bit
			compare(public, message, sig)
			part[at] ^= bit
		}
	}

	// A key that is checked often gets a table, and another way of checking. So do those of small order below.
	busy := identity.KeyFromSeed([32]byte{1})
	for i := range 2000 {
		message := []byte{byte(i), byte(i >> 8)}
		sig := busy.Sign(message)
		compare(busy.Public(), message, sig)
		compare(busy.Public(), message, plusGroupOrder(sig))
		sig[i/8%len(sig)] ^= 1 << (i % 8)
		compare(busy.Public(), message, sig)
	}

	// With S at zero, a key and an R of small order verify for some messages. These are all their encodings.
	var points [][32]byte
	for _, text := range []string{
		"00" + strings.Repeat("00", 31), "01" + strings.Repeat("00", 31),
		"ec" + strings.Repeat("ff", 30) + "7f", "ed" + strings.Repeat("ff", 30) + "7f", "ee" + strings.Repeat("ff", 30) + "7f",
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	} {
		raw, _ := hex.DecodeString(text)
		negated := [32]byte(raw)
		negated[31] ^= 0x80
		points = append(points, [32]byte(raw), negated)
	}
	for _, key := range points {
		clear(verdicts)
		for _, r := range points {
			for message := range byte(8) {
				var sig identity.Signature
				copy(sig[:], r[:])
				compare(key, []byte{message}, sig)
			}
		}
		if verdicts[true] == 0 || verdicts[false] == 0 {
			t.Errorf("the key %x tested only one verdict: %v", key, verdicts)
		}
	}
}

// plusGroupOrder returns sig with an S that is the same scalar, and not canonical.
func plusGroupOrder(sig identity.Signature) identity.Signature {
	order, _ := hex.DecodeString("edd3f55c1a631258d69cf7a2def9de14" + strings.Repeat("00", 15) + "10")
	carry := 0
	for i, b := range order {
		sum := int(sig[32+i]) + int(b) + carry
		sig[32+i], carry = byte(sum), sum>>8
	}
	return sig
}
