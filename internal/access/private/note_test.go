package private

import (
	"bytes"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

func TestASealedNoteOpensOnlyBetweenItsNodesAndForItsQueue(t *testing.T) {
	v, note := New(identity.NewKey()), []byte("jobs 1 to 9 are done")
	from, to, other := identity.Node{1}, identity.Node{2}, identity.Node{3}
	sealed := v.SealNote(from, to, 7, note)
	if got := v.OpenNote(from, to, 7, sealed); !bytes.Equal(got, note) {
		t.Fatalf("it opens as %q", got)
	}
	if bytes.Contains(sealed, note) || bytes.Equal(sealed, v.SealNote(from, to, 7, note)) {
		t.Error("the ciphertext shows its content")
	}
	stranger := New(identity.NewKey())
	otherTopic, otherSecret := *v, *stranger
	otherTopic.topic, otherSecret.topic = stranger.topic, v.topic
	altered := bytes.Clone(sealed)
	altered[nonceBytes]++
	for name, opened := range map[string][]byte{
		"from another node":   v.OpenNote(other, to, 7, sealed),
		"for another node":    v.OpenNote(from, other, 7, sealed),
		"sent back":           v.OpenNote(to, from, 7, sealed),
		"for another queue":   v.OpenNote(from, to, 8, sealed),
		"on another topic":    otherTopic.OpenNote(from, to, 7, sealed),
		"with another secret": otherSecret.OpenNote(from, to, 7, sealed),
		"altered":             v.OpenNote(from, to, 7, altered),
		"with half a nonce":   v.OpenNote(from, to, 7, sealed[:nonceBytes/2]),
		"never sealed":        v.OpenNote(from, to, 7, bytes.Repeat(note, 3)),
	} {
		if len(opened) > 0 {
			t.Errorf("%s, it opens as %q", name, opened)
		}
	}
}
