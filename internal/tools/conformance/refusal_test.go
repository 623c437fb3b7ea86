package conformance

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// A child knows a full relay only by the start of its refusal, and released nodes send
// these words. So the text of messages.ErrLimit is part of the protocol.
func TestAFullRelaysRefusalKeepsItsPrefix(t *testing.T) {
	const prefix = "limit reached: "
	if got := messages.ErrLimit.Error() + ": "; got != prefix {
		t.Errorf("a child looks for %q, and released relays send %q", got, prefix)
	}
	tally := limits.New(slog.New(slog.DiscardHandler), time.Now)
	if got := tally.Refuse(limits.RelayedTopics, "no room").Error(); got != prefix+"no room" {
		t.Errorf("a relay refuses with %q, which must start with %q", got, prefix)
	}
	if !strings.Contains(readText(t, filepath.Join(specDir, "peers.md")), "`"+prefix+"`") {
		t.Errorf("peers.md does not give the prefix %q", prefix)
	}
}
