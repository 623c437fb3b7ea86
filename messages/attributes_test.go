package messages_test

import (
	"maps"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/hearsay/hearsay/messages"
)

// Attributes are forwarded unread, so a reader can be given any bytes.
func FuzzAttributes(f *testing.F) {
	for _, seed := range []string{"", "\x0a\x01k\x12\x01n\x1a\x00", "\x22\x02\x08\x01\x0a\x01k", "\x22\xff\x7f", "\x0a\x01k\x12\x01n", "\x0a\x81\x00k\x2a\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		a := messages.Attributes(raw)
		key, headers := a.Key(), a.Headers()
		if err := a.Check(); err != nil && (key != "" || headers != nil) {
			t.Fatalf("%v, and yet the key is %q and the headers are %q", err, key, headers)
		}
		if !norm.NFC.IsNormalString(key) { // a writer would change it
			return
		}
		if again, err := messages.NewAttributes(key, headers); err != nil || again.Key() != key || !maps.Equal(again.Headers(), headers) {
			t.Fatalf("the key %q and the headers %q came back as %q, %v", key, headers, again, err)
		}
	})
}
