package conformance

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
)

const (
	// noon is 2026-01-01T12:00:00Z.
	noon = 1_767_268_800_000_000_000
	mib  = 1 << 20
)

// The cast: two publishers, an engine that sends through them, three nodes and two topics.
var (
	alice, bob, sender  = newSigner("alice"), newSigner("bob"), newSigner("sender")
	nodeA, nodeB, nodeC = newSigner("node a"), newSigner("node b"), newSigner("node c")

	chatKey, ownerKey = topicSigner("chat"), newSigner("owner")
	chat, owned       = join([]byte{0}, chatKey.public), join([]byte{1}, ownerKey.public)
)

type signer struct {
	private ed25519.PrivateKey
	public  []byte
}

func newSigner(label string) signer {
	private := ed25519.NewKeyFromSeed(hash([]byte(label)))
	return signer{private, slices.Clone(private[ed25519.SeedSize:])}
}

func topicSigner(name string) signer { return newSigner("hearsay/1/topic-name\x00" + name) }

func (s signer) sign(kind string, body []byte) []byte {
	return ed25519.Sign(s.private, join([]byte("hearsay/1/"+kind+"\x00"), body))
}

func (s signer) signed(kind string, body []byte) *pb.Signed {
	return &pb.Signed{Body: body, Sig: s.sign(kind, body)}
}

func hash(parts ...[]byte) []byte {
	sum := sha256.Sum256(join(parts...))
	return sum[:]
}

func join(parts ...[]byte) []byte { return slices.Concat(parts...) }

func filler(size int) []byte { return bytes.Repeat([]byte{'x'}, size) }

// flipped returns a copy of raw with one bit of its first byte changed.
func flipped(raw []byte) []byte { return join([]byte{raw[0] ^ 1}, raw[1:]) }

// field encodes a field that has a length.
func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func varintField(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// unknownField is one that no version 1 record has.
var unknownField = field(99, []byte("new"))

// edited encodes m after the edits, so that a vector states only how it differs from a valid record.
func edited[M proto.Message](m M, edits ...func(M)) []byte {
	for _, edit := range edits {
		edit(m)
	}
	return pb.Marshal(m)
}
