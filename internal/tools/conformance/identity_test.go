package conformance

import (
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

func nameVectors() []vector {
	name := func(text string) object { return object{"text": text} }
	vectors := []vector{
		valid("one segment", name("chat")),
		valid("another case", name("Chat")),
		valid("two segments", name("logs.error")),
		valid("a composed letter", name("caf\u00e9")),
		valid("the same, decomposed", name("cafe\u0301")),
		valid("a ligature, which NFC keeps", name("\ufb01le")),
		valid("a joiner between emoji", name("\U0001f469\u200d\U0001f4bb")),
		valid("the longest", name(strings.Repeat("x", 255))),
		valid("short enough only in NFC", name(strings.Repeat("e\u0301", 100))),
		valid("topic: not at the start", name("a.topic:b")),
		invalid("empty", "name.length", "empty", name("")),
		invalid("a byte too long", "name.length", "256 bytes", name(strings.Repeat("\u00e9", 128))),
		invalid("a star", "name.characters", "pattern", name("logs.*")),
		invalid("a greater-than sign", "name.characters", "pattern", name("logs.>")),
		invalid("a leading dot", "name.segments", "segment", name(".chat")),
		invalid("a trailing dot", "name.segments", "segment", name("chat.")),
		invalid("two dots", "name.segments", "segment", name("a..b")),
		invalid("an identity's prefix", "name.prefix", "identity", name("ToPiC:chat")),
	}
	for _, r := range "\x00 \x7f\u0085\u00a0\u061c\u1680\u200a\u200f\u2028\u202e\u202f\u205f\u2066\u3000\ufeff" {
		vectors = append(vectors, invalid(fmt.Sprintf("%U", r), "name.characters", "character", name("a"+string(r)+"b")))
	}
	return vectors
}

func judgeName(in object) (object, error) {
	topic, key, err := identity.NamedTopic(in.text("text"))
	if err != nil {
		return nil, err
	}
	return object{
		"name": must(identity.CleanName(in.text("text"))), "seed": hex32(key.Seed()),
		"topic": topicOut(topic), "text": topic.String(), "short_key": decimal(wire.KeyOf(topic)),
	}, nil
}

func topicOut(topic identity.Topic) string { return hex.EncodeToString(topic.Bytes()) }

func identityVectors() []vector {
	text := func(kind, text string) object { return object{"kind": kind, "text": text} }
	node, engine := identity.Node(nodeA.public).String(), identity.Engine(alice.public).String()
	named, own := must(identity.TopicFromBytes(chat)).String(), must(identity.TopicFromBytes(owned)).String()
	return []vector{
		valid("a node", text("node", node)),
		valid("an engine", text("engine", engine)),
		valid("a named topic", text("topic", named)),
		valid("an owned topic", text("topic", own)),
		valid("upper case and white space", text("engine", " "+strings.ToUpper(engine)+"\r\n")),
		invalid("a peer ID cut short", "identity.text", "node identity", text("node", node[:len(node)-1])),
		invalid("a peer ID that is a hash", "identity.text", "node identity", text("node", "Qm"+strings.Repeat("X", 44))),
		invalid("a wrong character", "identity.text", "character", text("engine", engine[:20]+"a"+engine[21:])),
		invalid("a topic of the other kind", "identity.text", "character", text("topic", strings.Replace(named, ":n", ":o", 1))),
		invalid("no prefix", "identity.text", "must start", text("engine", strings.TrimPrefix(engine, "engine:"))),
	}
}

func judgeIdentity(in object) (out object, err error) {
	switch text := in.text("text"); in.text("kind") {
	case "node":
		var node identity.Node
		node, err = identity.ParseNode(text)
		out = object{"bytes": hex32(node), "text": node.String()}
	case "engine":
		var engine identity.Engine
		engine, err = identity.ParseEngine(text)
		out = object{"bytes": hex32(engine), "text": engine.String()}
	default:
		var topic identity.Topic
		topic, err = identity.ParseTopic(text)
		out = object{"bytes": topicOut(topic), "text": topic.String()}
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

// signatureVectors are the cases on which Ed25519 libraries differ.
func signatureVectors() []vector {
	check := func(key, message, sig []byte) object {
		return object{"key": packed(key), "message": packed(message), "sig": packed(sig)}
	}
	var (
		base, one, zero = unpacked("58(66*31)"), unpacked("01(00*31)"), unpacked("(00*32)")
		// The neutral point has y = 1, which p + 1 also encodes. The point with y = -1 has order 2.
		neutral, neutralAboveP, orderTwo = one, unpacked("ee(ff*30)7f"), unpacked("ec(ff*30)7f")

		order   = littleEndian(unpacked("edd3f55c1a631258d69cf7a2def9de14(00*15)10"))
		message = []byte("hello")
		sig     = ed25519.Sign(alice.private, message)
	)
	unreduced := new(big.Int).Add(littleEndian(sig[32:]), order).FillBytes(make([]byte, 32))
	slices.Reverse(unreduced)
	// With R = B and S = 1, the equation holds under the key of order 2 only when k is even.
	var byParity [2][]byte
	for i := byte(0); byParity[0] == nil || byParity[1] == nil; i++ {
		k := sha512.Sum512(join(base, orderTwo, []byte{i}))
		byParity[new(big.Int).Mod(littleEndian(k[:]), order).Bit(0)] = []byte{i}
	}
	return []vector{
		valid("an ordinary signature", check(alice.public, message, sig)),
		valid("the neutral point as key", check(neutral, message, join(base, one))),
		valid("the neutral point as R", check(neutral, message, join(neutral, zero))),
		valid("a key whose y is not reduced", check(neutralAboveP, message, join(base, one))),
		valid("a key whose x is minus zero", check(unpacked("01(00*30)80"), message, join(base, one))),
		valid("a key of order 2", check(orderTwo, byParity[0], join(base, one))),
		invalid("another message", "signature", "", check(alice.public, flipped(message), sig)),
		invalid("S plus L", "signature", "", check(alice.public, message, join(sig[:32], unreduced))),
		invalid("an R that is not canonical", "signature", "", check(neutral, message, join(neutralAboveP, zero))),
		invalid("a key off the curve", "signature", "", check(unpacked("02(00*31)"), message, join(base, one))),
		invalid("true only when multiplied by the cofactor", "signature", "", check(orderTwo, byParity[1], join(base, one))),
	}
}

func littleEndian(raw []byte) *big.Int {
	raw = slices.Clone(raw)
	slices.Reverse(raw)
	return new(big.Int).SetBytes(raw)
}

func judgeSignature(in object) (object, error) {
	if !identity.PublicKey(in.bytes("key")).Verify(in.bytes("message"), identity.Signature(in.bytes("sig"))) {
		return nil, messages.ErrBadSignature
	}
	return object{}, nil
}
