package values

import (
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

func TestTheLongestCoverageParses(t *testing.T) {
	var ranges seqs.Set
	for i := range uint64(wire.MaxCoveredRanges) {
		ranges = ranges.With(seqs.Range{First: 2*i + 1, Last: 2*i + 1})
	}
	list := make([]wire.Covered, messages.MaxPublishers)
	for i := range list {
		list[i] = wire.Covered{Publisher: identity.Engine{1}, Seqs: ranges}
	}
	var page pb.ValuesPage
	for _, c := range capped(list) {
		page.Covered = append(page.Covered, &pb.Covered{Publisher: c.Publisher[:], Seqs: wire.SeqsProto(c.Seqs)})
	}
	if err := pb.Unmarshal(pb.Marshal(&page), &pb.ValuesPage{}); err != nil {
		t.Fatal(err)
	}
}
