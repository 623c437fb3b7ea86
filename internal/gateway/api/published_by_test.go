package api

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

func TestSubscribingToSomePublishers(t *testing.T) {
	f := start(t, Options{})
	own, other := f.node.PublisherID().String(), identity.NewKey().Engine().String()
	f.subscribe("topic=a&name=theirs&publisher=" + other)
	both := f.subscribe("name=both&publisher=" + other + "&publisher=" + own)
	receipt, err := f.node.Publish(t.Context(), "a", []byte("1"))
	f.check(err)
	both.expect("1")
	if len(receipt.Accepted) != 1 {
		t.Errorf("the event went to %q", receipt.Accepted)
	}
	for _, bad := range []string{"", "somebody", f.node.ID().String()} {
		if got := f.refusal("GET /v1/subscribe?topic=a&publisher="+bad, nil); !strings.HasPrefix(got.Message, "publisher: ") {
			t.Errorf("the publisher %q got %+v", bad, got)
		}
	}
}
