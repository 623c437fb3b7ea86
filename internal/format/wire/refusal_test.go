package wire_test

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay/internal/format/wire"
)

func TestARefusalLosesItsControlCharactersAndNeverGrows(t *testing.T) {
	for sent, want := range map[string]string{
		"limit reached: caf\u00e9 is full":      "limit reached: caf\u00e9 is full",
		"\x1b[2Jgone\r\nlevel=ERROR\t\x00\x7f":  "?[2Jgone??level=ERROR???",
		"\u009b31m\u0085":                       "?31m?",
		"a\u2028b\u2029c\u202ed\u2066":          "a?b?c?d?",
		strings.Repeat("\x07", wire.MaxRefusal): strings.Repeat("?", wire.MaxRefusal),
	} {
		r := reader(t, encode(&wire.Heads{Topic: chat, Refusal: sent}, &wire.SubscribeAck{TopicRequest: request, Refusal: sent}))
		frame, err := r.Read()
		if heads, ok := frame.(*wire.Heads); !ok || heads.Refusal != want {
			t.Errorf("%q in Heads came as %#v, %v", sent, frame, err)
		}
		frame, err = r.Read()
		if ack, ok := frame.(*wire.SubscribeAck); !ok || ack.Refusal != want {
			t.Errorf("%q in a SubscribeAck came as %#v, %v", sent, frame, err)
		}
	}
}
