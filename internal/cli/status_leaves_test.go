package cli

import (
	"fmt"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

func TestStatusOfAFullHubFitsAScreen(t *testing.T) {
	s := hearsay.Status{ID: identity.Node{0, 0, 1}, Topics: make([]hearsay.TopicStatus, 1)}
	for i := range 4096 {
		id := identity.Node{byte(i), byte(i >> 8)}
		s.KnownNodes = append(s.KnownNodes, hearsay.KnownNode{ID: id, Name: fmt.Sprint("shop-", i), Leaf: true, Online: i >= 96, Links: []identity.Node{s.ID}})
		s.Peers, s.Topics[0].Children = append(s.Peers, hearsay.Peer{ID: id, Leaf: true}), append(s.Topics[0].Children, id)
	}
	var text strings.Builder
	rows := table{&output{}, tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	rows.status(&s, api.Omitted{Topics: 50_000})
	if err := rows.flush(); err != nil || text.Len() > 2000 {
		t.Fatalf("got %d bytes and error %v", text.Len(), err)
	}
	for _, want := range []string{"4000 online and 96 offline, of this hub", "and 4096 leaves", "and 4076 more", "50000 more"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
}
