package private

import (
	"crypto/hmac"
	"crypto/sha256"
	"strings"
)

const (
	hashKeyLabel = "hearsay/1/private-key\x00"
	// A hashed key has hashBytes for each of at most maxHashes segments, which fits a position in a page of values.
	hashBytes = 16
	maxHashes = 32
)

func deriveHashKey(secret []byte) *[sha256.Size]byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(hashKeyLabel))
	return (*[sha256.Size]byte)(mac.Sum(nil))
}

// HashKey hides the key of a value from a store, and from the relays of a page. For each dotted segment it has a keyed
// hash of the key up to there, so it shows only how many there are and which keys share their first ones.
func (v *Invitation) HashKey(key string) string {
	if key == "" {
		return ""
	}
	mac := hmac.New(sha256.New, v.hashKey[:])
	var hashes []byte
	for _, segment := range strings.SplitN(key, ".", maxHashes) {
		mac.Write([]byte(segment + "."))
		hashes = mac.Sum(hashes)[:len(hashes)+hashBytes]
	}
	return string(hashes)
}

// HashPrefix returns what HashKey starts with for every key that starts with some whole segments.
func (v *Invitation) HashPrefix(segments string) string {
	hashes := v.HashKey(strings.TrimSuffix(segments, "."))
	return hashes[:min(len(hashes), (maxHashes-1)*hashBytes)] // the last hash is of all the rest
}
