package packet

import (
	"encoding/binary"
	"io"
)

// maxFilters is the most in one SUBSCRIBE or UNSUBSCRIBE.
const maxFilters = 1024

// Header starts every packet.
type Header struct {
	Type  Type
	flags byte
	// Length is that of the body, as the sender claims it: up to 256 MiB.
	Length int
}

// ReadHeader reads at most five bytes. Its error is r's, or an *Error.
func ReadHeader(r io.ByteReader) (Header, error) {
	first, err := r.ReadByte()
	if err != nil {
		return Header{}, err
	}
	h := Header{Type: Type(first >> 4), flags: first & 15}
	for shift := 0; shift < 28; shift += 7 {
		digit, err := r.ReadByte()
		if err != nil {
			return Header{}, err
		}
		h.Length |= int(digit&0x7f) << shift
		if digit < 0x80 {
			return h, nil
		}
	}
	return Header{}, Errorf(Malformed, "a packet's length takes more than four bytes; check that the client speaks MQTT")
}

// Decode returns a *Connect, *Publish, Ack, *Subscribe, *Unsubscribe, Ping or Disconnect, which may share memory with body.
// A CONNECT has its own version, and is returned beside an error too, as far as it was read.
func Decode(h Header, body []byte, v Version) (p any, refusal *Error) {
	d := &decoder{rest: body, version: v, of: h.Type}
	var flags byte
	switch h.Type {
	case TypeConnect:
		p = d.connect()
	case TypePublish:
		p, flags = d.publish(h.flags), h.flags
	case TypePuback, TypePubrec, TypePubcomp:
		p = d.ack()
	case TypePubrel:
		p, flags = d.ack(), 2
	case TypeSubscribe:
		p, flags = d.subscribe(), 2
	case TypeUnsubscribe:
		p, flags = d.unsubscribe(), 2
	case TypePingreq:
		p = Ping{}
	case TypeDisconnect:
		code, properties := d.outcome(ofDisconnect)
		p = Disconnect{code, properties.SessionExpiry}
	default:
		d.fail(ProtocolError, "a client may not send that here")
	}
	if h.flags != flags {
		d.fail(Malformed, "it has the flags %#x", h.flags)
	}
	if len(d.rest) > 0 {
		d.fail(Malformed, "it has %d bytes too many", len(d.rest))
	}
	return p, d.err
}

var typeNames = [16]string{
	"packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string { return typeNames[t&15] }

// decoder keeps its first error, and from then on reads zeros.
type decoder struct {
	rest    []byte
	version Version
	of      Type
	err     *Error
}

func (d *decoder) fail(code Code, format string, args ...any) {
	if d.err == nil {
		d.err = Errorf(code, "the "+d.of.String()+" is refused: "+format+"; correct the client", args...)
	}
}

func (d *decoder) take(n int) (taken []byte) {
	if n > len(d.rest) {
		d.fail(Malformed, "it ends too soon")
	}
	if d.err == nil {
		taken, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return taken
}

func (d *decoder) number(bytes int) uint32 {
	var padded [4]byte
	copy(padded[4-bytes:], d.take(bytes))
	return binary.BigEndian.Uint32(padded[:])
}

func (d *decoder) byte() byte     { return byte(d.number(1)) }
func (d *decoder) uint16() uint16 { return uint16(d.number(2)) }
func (d *decoder) uint32() uint32 { return d.number(4) }
func (d *decoder) binary() []byte { return d.take(int(d.uint16())) }

func (d *decoder) varint() int {
	value, n := binary.Uvarint(d.rest[:min(len(d.rest), 4)])
	if n <= 0 {
		d.fail(Malformed, "a number in it is cut short or too long")
		return 0
	}
	d.take(n)
	return int(value)
}

func (d *decoder) text() string {
	text := string(d.binary())
	if !IsText(text) {
		d.fail(Malformed, "a string in it is not UTF-8, or holds a control character")
	}
	return text
}

func (d *decoder) packetID() uint16 {
	id := d.uint16()
	if id == 0 {
		d.fail(ProtocolError, "its packet identifier is 0")
	}
	return id
}

func (d *decoder) connect() *Connect {
	name, level := string(d.binary()), Version(d.byte())
	c := &Connect{Version: V311}
	if d.err == nil && (name != "MQTT" || level != V311 && level != V5) {
		d.err = Errorf(UnsupportedVersion, "the client speaks %.10q at level %d; set it to MQTT 3.1.1 or 5", name, level)
	}
	if d.err != nil {
		return c
	}
	c.Version, d.version = level, level
	flags := d.byte()
	hasUser, hasPassword, hasWill := flags&0x80 != 0, flags&0x40 != 0, flags&4 != 0
	will := &Publish{QoS: flags >> 3 & 3, Retain: flags&0x20 != 0}
	if flags&1 != 0 || will.QoS > 2 || !hasWill && (will.QoS > 0 || will.Retain) {
		d.fail(Malformed, "it has the connect flags %#x", flags)
	} else if level == V311 && hasPassword && !hasUser {
		d.fail(Malformed, "in MQTT 3.1.1 a password needs a user name, and any will do")
	}
	c.CleanStart, c.KeepAlive = flags&2 != 0, d.uint16()
	c.Properties, c.ClientID = d.properties(ofConnect), d.text()
	if hasWill {
		will.Properties, will.Name, will.Payload = d.properties(ofWill), d.name(), d.binary()
		c.Will = will
	}
	if hasUser {
		d.text()
	}
	if hasPassword {
		c.Password = string(d.binary())
	}
	return c
}

func (d *decoder) name() string {
	name := d.text()
	if name != "" && !IsName(name) {
		d.fail(BadName, "its topic name %.80q holds a wildcard", name)
	}
	return name
}

func (d *decoder) publish(flags byte) *Publish {
	p := &Publish{Name: d.name(), QoS: flags >> 1 & 3, Retain: flags&1 != 0, Dup: flags&8 != 0}
	if p.QoS > 2 || p.QoS == 0 && p.Dup {
		d.fail(Malformed, "it has the flags %#x", flags)
	}
	if p.QoS > 0 {
		p.ID = d.packetID()
	}
	p.Properties = d.properties(ofPublish)
	if p.Name == "" {
		d.fail(ProtocolError, "its topic name is empty")
	}
	p.Payload = d.take(len(d.rest))
	return p
}

// outcome reads a reason code and properties, which may be left out from the end.
func (d *decoder) outcome(allowed []byte) (code Code, p Properties) {
	if d.version == V5 && len(d.rest) > 0 {
		code = Code(d.byte())
	}
	if len(d.rest) > 0 {
		p = d.properties(allowed)
	}
	return code, p
}

func (d *decoder) ack() Ack {
	a := Ack{Type: d.of, ID: d.packetID()}
	a.Code, _ = d.outcome(ofAck)
	return a
}

func (d *decoder) subscribe() *Subscribe {
	s := &Subscribe{ID: d.packetID()}
	if ids := d.properties(ofSubscribe).SubscriptionIDs; len(ids) > 0 {
		s.SubscriptionID = ids[0]
	}
	d.eachFilter(func(filter string) {
		options := d.byte()
		r := Request{Filter: filter, QoS: options & 3, NoLocal: options&4 != 0, RetainAsPublished: options&8 != 0, RetainHandling: options >> 4}
		if r.QoS > 2 || r.RetainHandling > SendNoRetained || d.version < V5 && options > 2 {
			d.fail(Malformed, "it has the options %#x", options)
		}
		s.Requests = append(s.Requests, r)
	})
	return s
}

func (d *decoder) unsubscribe() *Unsubscribe {
	u := &Unsubscribe{ID: d.packetID()}
	d.properties(nil)
	d.eachFilter(func(filter string) { u.Filters = append(u.Filters, filter) })
	return u
}

// eachFilter reads at least one.
func (d *decoder) eachFilter(add func(filter string)) {
	for n := 0; d.err == nil && (n == 0 || len(d.rest) > 0); n++ {
		if n == maxFilters {
			d.fail(QuotaExceeded, "it has more than %d filters", maxFilters)
		}
		add(d.text())
	}
}
