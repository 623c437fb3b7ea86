package private

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

func TestInvitationAsPeoplePasteIt(t *testing.T) {
	v := New(identity.NewKey())
	text := v.Reveal()
	for _, pasted := range []string{text, "\ufeff" + text + "\r\n", strings.ToUpper(text), `"` + text + `"`, text[:70] + "\n  " + text[70:]} {
		if got, err := Parse(pasted); err != nil || got.Reveal() != text {
			t.Errorf("%q: %v", pasted, err)
		}
	}
	otherSecret := *v.raw
	otherSecret[rawBytes-1]++
	for pasted, says := range map[string]string{
		"": "empty", v.Topic().String(): "no invitation", text[:len(text)-8]: "cut short", text + "\n" + text: "more than one",
		fromRaw(&otherSecret).Reveal(): "not made by the topic's owner",
	} {
		if _, err := Parse(pasted); !errors.Is(err, messages.ErrMalformed) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if shown, want := fmt.Sprintf("%+v", v), "invitation to "+v.Topic().String(); shown != want {
		t.Errorf("it prints as %s", shown)
	}
}

func TestSealedEventOpensOnlyForItsTopicAndPublisher(t *testing.T) {
	v, publisher := New(identity.NewKey()), identity.NewKey().Engine()
	attributes, err := messages.NewAttributes("till.2", map[string]string{"note": strings.Repeat("n", 2000)})
	if err != nil {
		t.Fatal(err)
	}
	want := Content{messages.Protocol{Name: strings.Repeat("p", messages.MaxProtocolBytes), Version: 1 << 31}, bytes.Repeat([]byte("x"), messages.MaxPayload), bytes.Repeat([]byte{1}, 64), attributes}
	m := messages.EngineMessage{Dst: messages.ToTopic(v.topic)}
	want.Restore(&m)
	sealed := v.SealEvents(publisher, []messages.EngineMessage{m, m})
	var got Content
	if err := sealed[0].Check(); err != nil || !v.open(&got, sealed[1].Body, sealed[1].Attributes, v.eventContext(publisher)) || !reflect.DeepEqual(got, want) {
		t.Fatalf("the largest message did not come back: %v", err)
	}
	body, hidden := sealed[0].Body, sealed[0].Attributes
	if bytes.Equal(body, sealed[1].Body) || bytes.Contains(body, want.Body[:16]) || bytes.Contains(body, []byte(want.Protocol.Name)) || strings.Contains(string(hidden), "till.2") {
		t.Error("the ciphertext shows its content")
	}
	elsewhere := *v
	elsewhere.topic = New(identity.NewKey()).topic
	altered := bytes.Clone(body)
	altered[100]++
	for name, opens := range map[string]bool{
		"another publisher": v.open(&got, body, hidden, v.eventContext(identity.NewKey().Engine())),
		"another topic":     v.open(&got, body, hidden, elsewhere.eventContext(publisher)),
		"altered":           v.open(&got, altered, hidden, v.eventContext(publisher)),
		"short":             v.open(&got, body[:10], hidden, v.eventContext(publisher)),
	} {
		if opens {
			t.Errorf("%s: it opens", name)
		}
	}
	if !v.open(&got, body, sealed[1].Attributes, v.eventContext(publisher)) || got.Attributes != "" {
		t.Errorf("with the key and headers of another event, it has %q", got.Attributes)
	}
}

func TestSealingDoesNotHideAFalseSignature(t *testing.T) {
	v, publisher := New(identity.NewKey()), identity.NewKey()
	signed := messages.EngineMessage{Dst: messages.ToTopic(v.topic), ID: 1, Body: []byte("pay 1")}
	if err := signed.Sign(identity.NewKey()); err != nil {
		t.Fatal(err)
	}
	forged := signed
	forged.Body = []byte("pay 100")
	run, err := messages.SealRun(publisher, messages.RunHeader{Topic: v.topic, Time: 1}, v.SealEvents(publisher.Engine(), []messages.EngineMessage{signed, forged}))
	if err != nil {
		t.Fatal(err)
	}
	if opened := v.OpenEvents(run, 0, 2); opened[0] == nil || opened[1] != nil {
		t.Errorf("the signed message opens as %v and the forged as %v", opened[0], opened[1])
	}
}

func TestSealedReplyAnswersOneRequest(t *testing.T) {
	v, from := New(identity.NewKey()), identity.NewKey().Node()
	m := messages.EngineMessage{Dst: messages.ToEngine(identity.NewKey().Engine()), ReplyTo: 7, Body: []byte("the answer")}
	v.SealReply(from, &m)
	another := m
	another.ReplyTo++
	if bytes.Contains(m.Body, []byte("the answer")) || v.OpenReply(from, &another) || v.OpenReply(identity.NewKey().Node(), &m) {
		t.Error("the reply can be read, or used again")
	}
	if !v.OpenReply(from, &m) || string(m.Body) != "the answer" || m.Protocol != (messages.Protocol{}) {
		t.Errorf("it opened as %+v", m)
	}
}
