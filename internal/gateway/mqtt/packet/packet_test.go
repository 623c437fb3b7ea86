package packet

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.golang/packets"
)

func decode(raw []byte, v Version) (any, error) {
	r := bytes.NewBuffer(raw)
	h, err := ReadHeader(r)
	if err != nil {
		return nil, err
	}
	p, refusal := Decode(h, r.Next(h.Length), v)
	if refusal != nil {
		return nil, refusal
	}
	return p, nil
}

func TestAMessageIsTheSameToPaho(t *testing.T) {
	ours := &Publish{Name: "a/b", Payload: bytes.Repeat([]byte("x"), 20_000), QoS: 2, Retain: true, Dup: true, ID: 513, Properties: Properties{
		PayloadIsText: true, MessageExpiry: 70_000, ContentType: "text/plain", ResponseTopic: "c", CorrelationData: []byte{0, 255},
		User: []UserProperty{{"b", strings.Repeat("1", 200)}, {"a", ""}, {"b", "2"}},
	}}
	theirs, err := paho.ReadPacket(bytes.NewReader(ours.Append(nil, V5)))
	if err != nil {
		t.Fatal(err)
	}
	var raw bytes.Buffer
	if _, err := theirs.WriteTo(&raw); err != nil {
		t.Fatal(err)
	}
	if back, err := decode(raw.Bytes(), V5); err != nil || !reflect.DeepEqual(back, ours) {
		t.Errorf("it came back as %.300v, %v", back, err)
	}
}

var refused = map[string]Code{
	"30ffffffff01":                   Malformed,          // a length of five bytes
	"3003ffff61":                     Malformed,          // a name longer than its packet
	"360600016100 0100":              Malformed,          // QoS 3
	"320600016100 0000":              ProtocolError,      // the packet ID 0
	"300400012b00":                   BadName,            // a wildcard
	"30040001ff00":                   Malformed,          // not UTF-8
	"300400010000":                   Malformed,          // U+0000
	"3003000000":                     ProtocolError,      // no name
	"3007000161 03230001":            BadTopicAlias,      // an alias
	"3008000161 0401010101":          ProtocolError,      // a property twice
	"3006000161 020b01":              Malformed,          // a subscription identifier from a client
	"3005000161 7f01":                Malformed,          // properties longer than their packet
	"8007000100 00016100":            Malformed,          // the wrong flags
	"8203000100":                     Malformed,          // no filter
	"8207000100 00016130":            Malformed,          // retain handling 3
	"c00100":                         Malformed,          // a PINGREQ with a body
	"f000":                           ProtocolError,      // AUTH
	"100c00064d514973647003020000":   UnsupportedVersion, // MQTT 3.1
	"100c00044d5154540403 0000 0000": Malformed,          // the reserved flag
	"101000044d5154540502 0000 03210000 0000": ProtocolError, // a Receive Maximum of 0
}

func unhex(text string) []byte {
	raw, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return raw
}

func TestWhatIsMalformedIsRefused(t *testing.T) {
	for text, want := range refused {
		_, err := decode(unhex(text), V5)
		if refusal, ok := err.(*Error); !ok || refusal.Code != want { //nolint:errorlint // nothing wraps it
			t.Errorf("%s: %#v, want %#x", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for text := range refused {
		f.Add(unhex(text), true)
	}
	f.Add(unhex("101c00044d51545405c6003c00 000161 00000162000163 000175000170"), true)
	f.Add((&Publish{Name: "a", QoS: 1, ID: 1, Properties: Properties{ContentType: "b", User: []UserProperty{{"c", "d"}}}}).Append(nil, V5), true)
	f.Fuzz(func(t *testing.T, raw []byte, five bool) {
		v := V311
		if five {
			v = V5
		}
		p, _ := decode(raw, v)
		first, ok := p.(*Publish)
		if !ok {
			return
		}
		written := first.Append(nil, v)
		second, err := decode(written, v)
		if err != nil || !bytes.Equal(second.(*Publish).Append(nil, v), written) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
		if five {
			if _, err := paho.ReadPacket(bytes.NewReader(written)); err != nil {
				t.Fatalf("Paho refuses %x: %v", written, err)
			}
		}
	})
}
