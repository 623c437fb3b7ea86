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
// Attributes are sealed apart, so that the first release still opens the body: a nonce, then their encryption.
const (
	version     = 1
	nonceBytes  = chacha20poly1305.NonceSizeX
	headerBytes = 6
	fixedBytes  = nonceBytes + headerBytes + chacha20poly1305.Overhead

	eventPrefix      = "hearsay/1/private-event\x00"
	replyPrefix      = "hearsay/1/private-reply\x00"
	attributesPrefix = "hearsay/1/private-attributes\x00"
)

func sealedProtocol() messages.Protocol {
	return messages.Protocol{Name: messages.SealedProtocol, Version: version}
}

// Content is the part of a message that sealing hides.
type Content struct {
	Protocol   messages.Protocol
	Body, Sig  []byte
	Attributes messages.Attributes
}

// Restore puts the content back into the message that it was opened from.
func (c Content) Restore(m *messages.EngineMessage) {
	m.Protocol, m.Body, m.Sig, m.Attributes = c.Protocol, c.Body, c.Sig, c.Attributes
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
		body := bodies[start:len(bodies):len(bodies)]
		Content{Protocol: sealedProtocol(), Body: body, Attributes: v.sealAttributes(msgs[i].Attributes, body, bound)}.Restore(&msgs[i])
	}
	return msgs
}

// OpenEvents opens the events of a run with indexes from up to but excluding to.
// An event is nil unless its publisher sealed it for this topic and it is a valid message.
func (v *Invitation) OpenEvents(run *messages.Run, from, to int) []*Content {
	bound, contents, opened := v.eventContext(run.Publisher()), make([]Content, to-from), make([]*Content, to-from)
	for i := range contents {
		if m := run.Message(from + i); v.openEvent(&contents[i], &m, bound) {
			opened[i] = &contents[i]
		}
	}
	return opened
}

// OpenEvent opens one event's message in place, and reports whether it could.
func (v *Invitation) OpenEvent(publisher identity.Engine, m *messages.EngineMessage) bool {
	var content Content
	if !v.openEvent(&content, m, v.eventContext(publisher)) {
		return false
	}
	content.Restore(m)
	return true
}

func (v *Invitation) openEvent(into *Content, m *messages.EngineMessage, bound []byte) bool {
	return m.Protocol == sealedProtocol() && v.open(into, m.Body, m.Attributes, bound) && into.fits(*m)
}

func (v *Invitation) eventContext(publisher identity.Engine) []byte {
	return slices.Concat([]byte(eventPrefix), v.topic.Key[:], publisher[:])
}

// SealReply seals a node's answer to an event of the topic, for the one request that it names.
func (v *Invitation) SealReply(from identity.Node, m *messages.EngineMessage) {
	bound := v.replyContext(from, m)
	body := v.seal(slices.Clone(v.topic.Key[:]), m, bound)
	Content{Protocol: sealedProtocol(), Body: body, Attributes: v.sealAttributes(m.Attributes, body[keyBytes:], bound)}.Restore(m)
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
	if topic, _ := ReplyTopic(m); topic != v.topic || !v.open(&content, m.Body[keyBytes:], m.Attributes, v.replyContext(from, m)) || !content.fits(*m) {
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

// attributesContext ties attributes to the one sealed body that they came with, by its nonce.
func attributesContext(sealedBody, bound []byte) []byte {
	return slices.Concat([]byte(attributesPrefix), sealedBody[:nonceBytes], bound)
}

func (v *Invitation) sealAttributes(plain messages.Attributes, sealedBody, bound []byte) messages.Attributes {
	return messages.Attributes(v.sealText(string(plain), attributesContext(sealedBody, bound)))
}

// sealText returns a nonce and the encryption of text, or nothing for no text.
func (v *Invitation) sealText(text string, bound []byte) []byte {
	if text == "" {
		return nil
	}
	nonce := make([]byte, nonceBytes, nonceBytes+len(text)+chacha20poly1305.Overhead)
	_, _ = rand.Read(nonce) // documented never to fail
	return v.aead.Seal(nonce, nonce, []byte(text), bound)
}

func (v *Invitation) openText(sealed, bound []byte) string {
	if len(sealed) < nonceBytes {
		return ""
	}
	text, _ := v.aead.Open(nil, sealed[:nonceBytes], sealed[nonceBytes:], bound)
	return string(text)
}

func (v *Invitation) open(into *Content, sealed []byte, attributes messages.Attributes, bound []byte) bool {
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
	if attributes != "" { // those that do not open count as none, as they do on a node of the first release
		into.Attributes = messages.Attributes(v.openText([]byte(attributes), attributesContext(sealed, bound)))
	}
	if body > sig {
		into.Sig = plain[sig:body:body]
	}
	return true
}
