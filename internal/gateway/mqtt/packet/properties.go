package packet

import (
	"encoding/binary"
	"slices"
)

// Properties are those of MQTT 5 that a server uses. A zero field is absent.
type Properties struct {
	// Of a message.
	PayloadIsText   bool
	MessageExpiry   uint32
	ContentType     string
	ResponseTopic   string
	CorrelationData []byte
	User            []UserProperty
	SubscriptionIDs []uint32
	WillDelay       uint32

	// Of a connection.
	SessionExpiry     *uint32
	ReceiveMaximum    uint16
	MaximumPacketSize uint32
	AssignedClientID  string
	NoProblemInfo     bool
	AuthMethod        string
	Reason            string
}

// UserProperty is a name and a value. Names may repeat, and their order counts.
type UserProperty struct{ Name, Value string }

// maxUserProperties keeps a packet of empty ones from taking many times its size in memory.
const maxUserProperties = 256

const (
	propPayloadFormat     = 0x01
	propMessageExpiry     = 0x02
	propContentType       = 0x03
	propResponseTopic     = 0x08
	propCorrelationData   = 0x09
	propSubscriptionID    = 0x0b
	propSessionExpiry     = 0x11
	propAssignedClientID  = 0x12
	propAuthMethod        = 0x15
	propAuthData          = 0x16
	propProblemInfo       = 0x17
	propWillDelay         = 0x18
	propResponseInfo      = 0x19
	propServerReference   = 0x1c
	propReason            = 0x1f
	propReceiveMaximum    = 0x21
	propTopicAliasMaximum = 0x22
	propTopicAlias        = 0x23
	propUser              = 0x26
	propMaximumPacketSize = 0x27
)

// The properties that a client may give in each place, beside user properties.
var (
	ofConnect    = []byte{propSessionExpiry, propAuthMethod, propAuthData, propProblemInfo, propResponseInfo, propReceiveMaximum, propTopicAliasMaximum, propMaximumPacketSize}
	ofWill       = []byte{propPayloadFormat, propMessageExpiry, propContentType, propResponseTopic, propCorrelationData, propWillDelay}
	ofPublish    = []byte{propPayloadFormat, propMessageExpiry, propContentType, propResponseTopic, propCorrelationData, propTopicAlias}
	ofAck        = []byte{propReason}
	ofSubscribe  = []byte{propSubscriptionID}
	ofDisconnect = []byte{propSessionExpiry, propReason, propServerReference}
)

func (d *decoder) properties(allowed []byte) (p Properties) {
	if d.version < V5 {
		return p
	}
	list := d.take(d.varint())
	after := d.rest
	d.rest = list
	var seen uint64
	for len(d.rest) > 0 && d.err == nil {
		id := d.byte()
		switch {
		case id == propUser:
		case !slices.Contains(allowed, id):
			d.fail(Malformed, "it has the property %#x, which does not belong there", id)
		case seen&(1<<id) != 0:
			d.fail(ProtocolError, "it has the property %#x twice", id)
		}
		seen |= 1 << id
		d.property(id, &p)
	}
	d.rest = after
	return p
}

func (d *decoder) property(id byte, p *Properties) {
	valid := true
	flag := func() bool {
		value := d.byte()
		valid = value <= 1
		return value == 1
	}
	switch id {
	case propPayloadFormat:
		p.PayloadIsText = flag()
	case propMessageExpiry:
		p.MessageExpiry = d.uint32()
	case propContentType:
		p.ContentType = d.text()
	case propResponseTopic:
		p.ResponseTopic = d.text()
		valid = IsName(p.ResponseTopic)
	case propCorrelationData:
		p.CorrelationData = d.binary()
	case propSubscriptionID:
		p.SubscriptionIDs = []uint32{uint32(d.varint())}
		valid = p.SubscriptionIDs[0] > 0
	case propSessionExpiry:
		p.SessionExpiry = new(d.uint32())
	case propAuthMethod:
		p.AuthMethod = d.text()
	case propAuthData:
		d.binary()
	case propProblemInfo:
		p.NoProblemInfo = !flag()
	case propWillDelay:
		p.WillDelay = d.uint32()
	case propResponseInfo:
		flag()
	case propReason, propServerReference:
		d.text()
	case propReceiveMaximum:
		p.ReceiveMaximum = d.uint16()
		valid = p.ReceiveMaximum > 0
	case propTopicAliasMaximum:
		d.uint16()
	case propTopicAlias:
		d.fail(BadTopicAlias, "it has a topic alias, which CONNACK did not offer")
	case propUser:
		p.User = append(p.User, UserProperty{d.text(), d.text()})
		if len(p.User) > maxUserProperties {
			d.fail(QuotaExceeded, "it has more than %d user properties", maxUserProperties)
		}
	case propMaximumPacketSize:
		p.MaximumPacketSize = d.uint32()
		valid = p.MaximumPacketSize > 0
	}
	if !valid {
		d.fail(ProtocolError, "its property %#x has a value that the standard forbids", id)
	}
}

// appendTo writes the properties that a server may send, after their length.
func (p *Properties) appendTo(b []byte, v Version) []byte {
	if v < V5 {
		return b
	}
	start := len(b)
	text := func(id byte, value string) {
		if value != "" {
			b = appendText(append(b, id), value)
		}
	}
	number := func(id byte, value uint32) { b = binary.BigEndian.AppendUint32(append(b, id), value) }
	if p.PayloadIsText {
		b = append(b, propPayloadFormat, 1)
	}
	if p.MessageExpiry > 0 {
		number(propMessageExpiry, p.MessageExpiry)
	}
	text(propContentType, p.ContentType)
	text(propResponseTopic, p.ResponseTopic)
	text(propCorrelationData, string(p.CorrelationData))
	for _, id := range p.SubscriptionIDs {
		b = binary.AppendUvarint(append(b, propSubscriptionID), uint64(id))
	}
	if p.SessionExpiry != nil {
		number(propSessionExpiry, *p.SessionExpiry)
	}
	text(propAssignedClientID, p.AssignedClientID)
	text(propReason, ToText(p.Reason))
	if p.ReceiveMaximum > 0 {
		b = binary.BigEndian.AppendUint16(append(b, propReceiveMaximum), p.ReceiveMaximum)
	}
	if p.MaximumPacketSize > 0 {
		number(propMaximumPacketSize, p.MaximumPacketSize)
	}
	for _, user := range p.User {
		b = appendText(appendText(append(b, propUser), user.Name), user.Value)
	}
	return insertLength(b, start, 0)
}
