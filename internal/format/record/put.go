package record

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

const (
	// putTag starts the attributes of a put or a deletion.
	putTag = 4<<3 | byte(protowire.BytesType)
	// MaxPutBytes is what that field can take, beside the limit on a key and headers.
	MaxPutBytes = 1100
)

// IsPut reports whether a message's attributes start with a Put.
func IsPut[A ~string](attributes A) bool {
	return strings.HasPrefix(string(attributes), string(putTag))
}

// CutPut splits a message's attributes into its encoded Put, if it has one, and the rest.
func CutPut[A ~string](attributes A) (put string, rest A, ok bool) {
	if !IsPut(attributes) {
		return "", attributes, false
	}
	length, n := protowire.ConsumeVarint([]byte(attributes[1:min(len(attributes), 3)]))
	end := 1 + n + int(length)
	if n < 0 || end > min(len(attributes), MaxPutBytes) {
		return "", attributes, false
	}
	return string(attributes[1+n : end]), attributes[end:], true
}

// WithPut returns attributes with put in the place of any that they had.
func WithPut[A ~string](attributes A, put *pb.Put) A {
	_, rest, _ := CutPut(attributes)
	return A(protowire.AppendBytes([]byte{putTag}, pb.Marshal(put))) + rest
}

// MayPut reports whether attributes are those of a put or, since the topic may be private, could be.
func MayPut[A ~string | ~[]byte](topic identity.Topic, attributes A) bool {
	return len(attributes) > 0 && (attributes[0] == putTag || topic.Owned)
}
