package cli

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay/internal/gateway/web/playground"
	"github.com/hearsay/hearsay/testnet"
	"github.com/hearsay/hearsay/testnet/check"
)

func TestVerdictLineGivesTheWorstFinding(t *testing.T) {
	waiting := check.Violations{{Kind: check.Missing}}
	for want, verdict := range map[string]testnet.Verdict{
		"in order and complete; 1 event published from the page, 3 delivered, 0 in gaps":   {Totals: check.Totals{Acknowledged: 1, Delivered: 3}},
		"in order, with gaps; 0 events published from the page, 0 delivered, 2 in gaps":    {Totals: check.Totals{Gapped: 2}},
		"in order, some waiting; 0 events published from the page, 0 delivered, 2 in gaps": {Totals: check.Totals{Gapped: 2}, Missing: waiting},
		"2 promises broken; 0 events published from the page, 0 delivered, 0 in gaps":      {Totals: check.Totals{Violations: 2}, Missing: waiting},
	} {
		if got := verdictLine(playground.Verdict{Verdict: verdict}); got != "checker: "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := verdictLine(playground.Verdict{Ended: []string{"inbox-1"}}); !strings.HasPrefix(got, "checker: in order, some ended;") {
		t.Errorf("with a subscriber that has ended, got %q", got)
	}
}
