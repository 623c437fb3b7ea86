package wire_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

var queueMail = &wire.QueueMail{Topic: chat, Queue: 1<<63 | 1, Note: []byte("not read here")}

func TestMailSurvivesWithANoteAndWithNone(t *testing.T) {
	for _, mail := range []*wire.QueueMail{queueMail, {Topic: chat}} {
		want := &wire.Routed{Path: direct, Body: mail}
		if got, err := reader(t, encode(want)).Read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v came back as %+v, %v", mail, got, err)
		}
	}
}

func TestARelayPassesMailOnUnread(t *testing.T) {
	sent := encode(&wire.Routed{Path: []identity.Node{sender.Node(), self, far}, Body: queueMail})
	got, err := reader(t, sent).Read()
	if err != nil {
		t.Fatal(err)
	}
	if body, ok := got.(*wire.Routed).Body.(wire.InTransit); !ok || body.Page || !slices.Equal(encode(got), sent) {
		t.Errorf("the relay has %+v", got)
	}
}
