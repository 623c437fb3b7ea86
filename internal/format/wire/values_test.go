package wire_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

var (
	covered       = []wire.Covered{{Publisher: sender.Engine(), Seqs: stored.Stored}}
	valuesRequest = &wire.ValuesRequest{Topic: chat, ID: 1, MaxBytes: 2, Have: covered, After: []byte("price"), Offset: 3, Whole: true, Revoked: 4}
	valuesPage    = &wire.ValuesPage{Topic: chat, ID: 1, Data: []byte("four"), Offset: 2, Size: 9, Sum: wire.PartKey{3}, Last: []byte("price"), Covered: covered, Current: true}
)

// keyedRun has a put, an event with a key and a field besides, and one with neither.
func keyedRun() *messages.Run {
	key, _ := messages.NewAttributes("price", map[string]string{"unit": "cent"})
	to := messages.ToTopic(chat)
	r, _ := messages.SealRun(sender, messages.RunHeader{Topic: chat, Time: 5}, []messages.EngineMessage{
		{Dst: to, ID: 1, Body: []byte("5"), Attributes: record.WithPut(key, &pb.Put{Generation: 1})},
		{Dst: to, ID: 2, Expiry: time.Unix(0, 9), Attributes: key},
		{Dst: to, ID: 3},
	})
	return r
}

func TestEveryFieldOfARequestForValuesAndOfItsPageSurvives(t *testing.T) {
	for _, body := range []any{valuesRequest, valuesPage} {
		want := &wire.Routed{Path: direct, Body: body}
		if got, err := reader(t, encode(want)).Read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v came back as %+v, %v", body, got, err)
		}
	}
}

func TestLoadingAnEventGivesWhatParsingDoes(t *testing.T) {
	r := keyedRun()
	for i := range r.Len() {
		parsed, err := messages.ParseEvent(r.Event(i).Bytes())
		if err != nil {
			t.Fatal(err)
		}
		want := &messages.Event{Topic: chat, Publisher: parsed.Publisher, Seq: parsed.Seq, ID: parsed.ID, Time: parsed.Time, Deps: parsed.Deps, Seen: parsed.Seen, Body: parsed.Body}
		if got, err := wire.LoadEvent(parsed.Bytes(), parsed.ID); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("parsed %+v and loaded %+v: %v", want, got, err)
		}
	}
}
