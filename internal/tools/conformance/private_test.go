package conformance

import (
	"encoding/base32"
	"encoding/hex"
	"errors"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/messages"
)

var secret = hash([]byte("secret"))

// invitation is to the owned topic.
func invitation(by signer) string {
	raw := join(ownerKey.public, by.sign("invitation", join(ownerKey.public, secret)), secret)
	return "topic:invitation:" + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(raw))
}

func invitationVectors() []vector {
	text := invitation(ownerKey)
	return []vector{
		valid("as it is written", object{"text": text}),
		valid("quoted, wrapped and in upper case", object{"text": `"` + strings.ToUpper(text[:80]+"\r\n  "+text[80:]) + "\"\n"}),
		invalid("no prefix", "invitation.text", "does not start", object{"text": strings.TrimPrefix(text, "topic:")}),
		invalid("cut short", "invitation.text", "cut short", object{"text": text[:len(text)-5]}),
		invalid("signed by a stranger", "signature", "owner", object{"text": invitation(bob)}),
	}
}

func judgeInvitation(in object) (object, error) {
	v, err := private.Parse(in.text("text"))
	if err != nil {
		return nil, err
	}
	return object{"topic": topicOut(v.Topic()), "text": v.Reveal()}, nil
}

// seal returns a nonce and the ciphertext. A nonce must never be used twice, so each comes from what it seals.
func seal(plain, bound []byte) []byte {
	nonce := hash(plain, bound)[:chacha20poly1305.NonceSizeX]
	return join(nonce, must(chacha20poly1305.NewX(secret)).Seal(nil, nonce, plain, bound))
}

func sealedContent(name string, version byte, sig []byte, body string) []byte {
	return join([]byte{byte(len(name)), byte(len(sig)), 0, 0, 0, version}, []byte(name), sig, []byte(body))
}

func sealedProtocol(version uint32) *pb.Protocol {
	return &pb.Protocol{Name: "hearsay/sealed", Version: version}
}

func eventContext(publisher signer) []byte {
	return join([]byte("hearsay/1/private-event\x00"), ownerKey.public, publisher.public)
}

// replyContext is that of a reply to Bob.
func replyContext(from signer, replyTo uint64) []byte {
	return join([]byte("hearsay/1/private-reply\x00"), ownerKey.public, from.public, bob.public, be64(replyTo))
}

func sealedVectors() []vector {
	in := func(kind string, raw []byte) object {
		return object{"invitation": invitation(ownerKey), "kind": kind, "bytes": packed(raw)}
	}
	event := func(version uint32, sealer signer, plain []byte) object {
		body := seal(plain, eventContext(sealer))
		return in("event", newRun(alice, [][]byte{field(9, body)}, onOwned, func(h *pb.RunHeader) { h.Protocol = sealedProtocol(version) }).bytes())
	}
	reply := func(from signer, replyTo uint64) object {
		bound := replyContext(from, replyTo)
		return in("reply", p2p(func(m *pb.P2PMessage) {
			m.Message.Protocol, m.Message.Body = sealedProtocol(1), join(ownerKey.public, seal(sealedContent("", 0, nil, "pong"), bound))
		}))
	}
	hello := sealedContent("", 0, nil, "hello")
	sig := messageSig(owned, "{}", func(m *pb.EngineMessage) { m.Protocol = &pb.Protocol{Name: "json", Version: 2} })
	return []vector{
		valid("an event", event(1, alice, hello)),
		valid("an empty payload", event(1, alice, sealedContent("", 0, nil, ""))),
		valid("a protocol and a signature", event(1, alice, sealedContent("json", 2, sig, "{}"))),
		valid("a reply", reply(nodeA, 100)),
		invalid("another version", "sealed.protocol", "", event(2, alice, hello)),
		invalid("sealed by another publisher", "sealed.tag", "", event(1, bob, hello)),
		invalid("sealed by another node", "sealed.tag", "", reply(nodeB, 100)),
		invalid("sealed for another request", "sealed.tag", "", reply(nodeA, 101)),
		invalid("a signature over another body", "sealed.content", "", event(1, alice, sealedContent("json", 2, sig, "[]"))),
		invalid("a line break in the protocol's name", "sealed.content", "", event(1, alice, sealedContent("a\nb", 0, nil, ""))),
		invalid("five bytes of plaintext", "sealed.content", "", event(1, alice, hello[:5])),
		invalid("a name cut short", "sealed.content", "", event(1, alice, sealedContent("json", 0, nil, "")[:8])),
	}
}

func judgeSealed(in object) (object, error) {
	v, unreadable := must(private.Parse(in.text("invitation"))), errors.New("it does not open")
	var m messages.EngineMessage
	if in.text("kind") == "reply" {
		wrapped := must(messages.ParseP2PMessage(in.bytes("bytes")))
		m = wrapped.Message
		if !v.OpenReply(wrapped.Src, &m) {
			return nil, unreadable
		}
	} else if content := v.OpenEvents(must(messages.ParseRun(in.bytes("bytes"))), 0, 1)[0]; content != nil {
		content.Restore(&m)
	} else {
		return nil, unreadable
	}
	return object{"protocol": m.Protocol.Name, "version": decimal(m.Protocol.Version), "sig": hex.EncodeToString(m.Sig), "body": hex.EncodeToString(m.Body)}, nil
}
