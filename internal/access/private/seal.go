package private

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// A sealed body is a nonce, then the encryption of:
//
//	1 byte    the length of the protocol's name
//	1 byte    the length of the message's own signature, if it has one
//	4 bytes   the protocol's version, big-endian
//	the name, the signature and the payload
//
// A sealed reply has the topic's key in front, to say which secret opens it.
const (
	version     = 1
	nonceBytes  = chacha20poly1305.NonceSizeX
	headerBytes = 6
	fixedBytes  = nonceBytes + headerBytes + chacha20poly1305.Overhead

	eventPrefix = "hearsay/1/private-event\x00"
	replyPrefix = "hearsay/1/private-reply\x00"
)

func sealedProtocol() messages.Protocol {
	return messages.Protocol{Name: messages.SealedProtocol, Version: version}
}

// Content is the part of a message that sealing hides.
type Content struct {
	Protocol  messages.Protocol
	Body, Sig []byte
}

// Restore puts the content back into the message that it was opened from.
func (c Content) Restore(m *messages.EngineMessage) {
	m.Protocol, m.Body, m.Sig = c.Protocol, c.Body, c.Sig
}

// fits gives the opened message the checks that sealing hid it from, that of its own signature above all.
func (c Content) fits(m messages.EngineMessage) bool {
	c.Restore(&m)
	return m.Check() == nil
}

// SealEvents returns sealed copies of messages that have passed their Check.
func (v *Invitation) SealEvents(publisher identity.Engine, msgs []messages.EngineMessage) []messages.EngineMessage {
	size := 0
	for i := range msgs {
		size += fixedBytes + len(msgs[i].Protocol.Name) + len(msgs[i].Sig) + len(msgs[i].Body)
	}
	msgs, bound, bodies := slices.Clone(msgs), v.eventContext(publisher), make([]byte, 0, size)
	for i := range msgs {
		start := len(bodies)
		bodies = v.seal(bodies, &msgs[i], bound)
		Content{Protocol: sealedProtocol(), Body: bodies[start:len(bodies):len(bodies)]}.Restore(&msgs[i])
	}
	return msgs
}

// OpenEvents opens the events of a run with indexes from up to but excluding to.
// An event is nil unless its publisher sealed it for this topic and it is a valid message.
func (v *Invitation) OpenEvents(run *messages.Run, from, to int) []*Content {
	bound, contents, opened := v.eventContext(run.Publisher()), make([]Content, to-from), make([]*Content, to-from)
	for i := range contents {
		if m := run.Message(from + i); m.Protocol == sealedProtocol() && v.open(&contents[i], m.Body, bound) && contents[i].fits(m) {
			opened[i] = &contents[i]
		}
	}
	return opened
}

func (v *Invitation) eventContext(publisher identity.Engine) []byte {
	return slices.Concat([]byte(eventPrefix), v.topic.Key[:], publisher[:])
}

// SealReply seals a node's answer to an event of the topic, for the one request that it names.
func (v *Invitation) SealReply(from identity.Node, m *messages.EngineMessage) {
	Content{Protocol: sealedProtocol(), Body: v.seal(slices.Clone(v.topic.Key[:]), m, v.replyContext(from, m))}.Restore(m)
}

// ReplyTopic returns the topic whose secret m claims to be sealed with, if it is a sealed reply.
func ReplyTopic(m *messages.EngineMessage) (topic identity.Topic, sealed bool) {
	if m.ReplyTo == 0 || m.Protocol != sealedProtocol() || len(m.Body) < keyBytes {
		return topic, false
	}
	return identity.Topic{Key: identity.PublicKey(m.Body[:keyBytes]), Owned: true}, true
}

// OpenReply undoes SealReply, and reports whether it could.
func (v *Invitation) OpenReply(from identity.Node, m *messages.EngineMessage) bool {
	var content Content
	if topic, _ := ReplyTopic(m); topic != v.topic || !v.open(&content, m.Body[keyBytes:], v.replyContext(from, m)) || !content.fits(*m) {
		return false
	}
	content.Restore(m)
	return true
}

func (v *Invitation) replyContext(from identity.Node, m *messages.EngineMessage) []byte {
	to, _ := m.Dst.Engine()
	return binary.BigEndian.AppendUint64(slices.Concat([]byte(replyPrefix), v.topic.Key[:], from[:], to[:]), m.ReplyTo)
}

// seal appends m's content to out, and encrypts it there.
func (v *Invitation) seal(out []byte, m *messages.EngineMessage, bound []byte) []byte {
	start := len(out) + nonceBytes
	out = append(out, make([]byte, nonceBytes)...)
	_, _ = rand.Read(out[start-nonceBytes:]) // documented never to fail
	out = binary.BigEndian.AppendUint32(append(out, byte(len(m.Protocol.Name)), byte(len(m.Sig))), m.Protocol.Version)
	out = append(append(append(out, m.Protocol.Name...), m.Sig...), m.Body...)
	return v.aead.Seal(out[:start], out[start-nonceBytes:start], out[start:], bound)
}

func (v *Invitation) open(into *Content, sealed, bound []byte) bool {
	if len(sealed) < fixedBytes {
		return false
	}
	plain, err := v.aead.Open(nil, sealed[:nonceBytes], sealed[nonceBytes:], bound)
	if err != nil {
		return false
	}
	sig := headerBytes + int(plain[0])
	body := sig + int(plain[1])
	if body > len(plain) || len(plain)-body > messages.MaxPayload {
		return false
	}
	*into = Content{Protocol: messages.Protocol{Name: string(plain[headerBytes:sig]), Version: binary.BigEndian.Uint32(plain[2:])}, Body: plain[body:]}
	if body > sig {
		into.Sig = plain[sig:body:body]
	}
	return true
}
