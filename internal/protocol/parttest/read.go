package parttest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/readers"
)

// Expect reads all that c has, and fails unless that is want, as in "ann 1-3, bob 1-2 retention, end".
// A range with a reason is a gap, and "end" is that of a stopped cursor.
func (s *Store) Expect(c *readers.Cursor, want string) (all []engine.Item) {
	s.t.Helper()
	var got []string
	for more := true; more; {
		var items []engine.Item
		err := s.Await(func() (err error) {
			items, more, err = c.Read(1 << 20)
			return err
		})
		for _, item := range items {
			all, got = append(all, item), append(got, describe(item))
		}
		if errors.Is(err, io.EOF) {
			got = append(got, "end")
		} else if err != nil {
			s.t.Fatal(err)
		}
	}
	if got := strings.Join(got, ", "); got != want {
		s.t.Fatalf("read %q, want %q", got, want)
	}
	return all
}

func describe(item engine.Item) string {
	switch gap, run := item.Gap, item.Run; {
	case run != nil:
		return fmt.Sprintf("%s %d-%d", nameOf(run.Publisher()), run.First()+uint64(item.From), run.Prev.Seq+uint64(item.To))
	case gap == nil:
		return "fork"
	case gap.Publisher.IsZero():
		return fmt.Sprintf("%d unnamed %s", gap.Count, gap.Reason)
	default:
		return fmt.Sprintf("%s %d-%d %s", nameOf(gap.Publisher), gap.First, gap.Last, gap.Reason)
	}
}

func nameOf(publisher identity.Engine) Peer {
	peers := []Peer{Self, Ann, Bob, Cat}
	return peers[slices.IndexFunc(peers, func(p Peer) bool { return p.Publisher() == publisher })]
}
