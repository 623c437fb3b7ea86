package packet

import (
	"encoding/binary"
	"slices"
)

// Pingresp answers a Ping.
var Pingresp = []byte{byte(TypePingresp) << 4, 0}

func appendText(b []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

// insertLength puts before b[start:] the length of that and of more bytes.
func insertLength(b []byte, start, more int) []byte {
	var length [binary.MaxVarintLen32]byte
	return slices.Insert(b, start, length[:binary.PutUvarint(length[:], uint64(len(b)-start+more))]...)
}

func begin(b []byte, t Type, flags byte) (_ []byte, body int) {
	return append(b, byte(t)<<4|flags), len(b) + 1
}

func bit(set bool, value byte) byte {
	if set {
		return value
	}
	return 0
}

// Append adds the packet to b.
func (c *Connack) Append(b []byte, v Version) []byte {
	b, body := begin(b, TypeConnack, 0)
	code := byte(c.Code)
	if v < V5 {
		code = returnCode(c.Code)
	}
	return insertLength(c.Properties.appendTo(append(b, bit(c.SessionPresent, 1), code), v), body, 0)
}

// returnCode is the nearest that a CONNACK of 3.1.1 has.
func returnCode(code Code) byte {
	switch code {
	case Success:
		return 0
	case UnsupportedVersion:
		return 1
	case BadClientID:
		return 2
	case BadPassword:
		return 4
	case NotAuthorized:
		return 5
	default:
		return 3 // the server is unavailable
	}
}

// Append adds the packet to b.
func (p *Publish) Append(b []byte, v Version) []byte {
	return append(p.AppendHead(b, v), p.Payload...)
}

// AppendHead adds all of the packet but its payload.
func (p *Publish) AppendHead(b []byte, v Version) []byte {
	b, body := begin(b, TypePublish, bit(p.Dup, 8)|p.QoS<<1|bit(p.Retain, 1))
	b = appendText(b, p.Name)
	if p.QoS > 0 {
		b = binary.BigEndian.AppendUint16(b, p.ID)
	}
	return insertLength(p.Properties.appendTo(b, v), body, len(p.Payload))
}

// Append adds the packet to b.
func (a Ack) Append(b []byte, v Version) []byte {
	b, body := begin(b, a.Type, bit(a.Type == TypePubrel, 2))
	b = binary.BigEndian.AppendUint16(b, a.ID)
	if v == V5 && a.Code != Success {
		b = (&Properties{Reason: a.Reason}).appendTo(append(b, byte(a.Code)), v)
	}
	return insertLength(b, body, 0)
}

// Results is a SUBACK or an UNSUBACK. A granted subscription's code is its QoS.
type Results struct {
	Type   Type
	ID     uint16
	Codes  []Code
	Reason string
}

// Append adds the packet to b.
func (r Results) Append(b []byte, v Version) []byte {
	b, body := begin(b, r.Type, 0)
	b = (&Properties{Reason: r.Reason}).appendTo(binary.BigEndian.AppendUint16(b, r.ID), v)
	for _, code := range r.Codes {
		if v == V5 {
			b = append(b, byte(code))
		} else if r.Type == TypeSuback {
			b = append(b, byte(min(code, Unspecified)))
		}
	}
	return insertLength(b, body, 0)
}

// AppendDisconnect adds a server's last packet to b. Only MQTT 5 has one.
func AppendDisconnect(b []byte, code Code, reason string) []byte {
	b, body := begin(b, TypeDisconnect, 0)
	return insertLength((&Properties{Reason: reason}).appendTo(append(b, byte(code)), V5), body, 0)
}
