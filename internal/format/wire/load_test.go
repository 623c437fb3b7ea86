package wire_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

func TestLoadingGivesWhatParsingDoes(t *testing.T) {
	key, now := identity.NewKey(), time.Unix(0, 1000)
	same := func(parsed, loaded any, errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil || !reflect.DeepEqual(parsed, loaded) {
			t.Errorf("parsed %+v and loaded %+v: %v", parsed, loaded, err)
		}
	}

	owned := identity.Topic{Key: key.Public(), Owned: true}
	ref := messages.Ref{Publisher: identity.NewKey().Engine(), Seq: 2, ID: messages.ID{3}, Time: 4}
	header := messages.RunHeader{Topic: owned, Prev: ref, Time: 5, Deps: []messages.Ref{ref}, Seen: []messages.Ref{ref, ref}}
	run, err := messages.SealRun(key, header, []messages.EngineMessage{
		{Src: key.Engine(), Dst: messages.ToTopic(owned), ID: 6, Protocol: messages.Protocol{Name: "p", Version: 7}, Body: []byte("plain")},
		{Dst: messages.ToTopic(owned), ID: 8, Expiry: now},
	})
	if err != nil {
		t.Fatal(err)
	}
	parsedRun, parseErr := messages.ParseRun(run.Bytes())
	loadedRun, loadErr := wire.LoadRun(run.Bytes())
	if loadErr == nil {
		loadedRun.Head() // which it computes on first use
	}
	same(parsedRun, loadedRun, parseErr, loadErr)

	named, namedKey, _ := identity.NamedTopic("chat")
	for advert, key := range map[*messages.TopicAdvert]identity.Key{
		{Topic: named, Name: "chat", Tags: []string{"tag"}, Publisher: ref.Publisher, Created: now}:                      namedKey,
		{Topic: owned, Publisher: ref.Publisher, Created: now, State: messages.AdvertRevoked, LastSeq: 9, Private: true}: key,
	} {
		signErr := advert.Sign(key)
		parsed, parseErr := messages.ParseTopicAdvert(advert.Bytes())
		loaded, loadErr := wire.LoadAdvert(advert.Bytes())
		same(parsed, loaded, signErr, parseErr, loadErr)
	}

	raw := messages.NewEngineAdvert(key, key.Node(), now).Bytes()
	parsed, parseErr := messages.ParseEngineAdvert(raw)
	loaded, loadErr := wire.LoadAdvert(raw)
	same(parsed, loaded, parseErr, loadErr)
}
