package transport

import (
	"testing"

	"github.com/hearsay/hearsay/identity"
)

func TestSecondNodeWithOneKeyIsRefusedAndToldWhy(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]string{"tcp": anyTCP, "quic": anyQUIC} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eitherOrder(t, func(t *testing.T, hubKey, key identity.Key) {
				hub := start(t, Config{Key: hubKey, Listen: []string{listen}})
				original := start(t, Config{Key: key, Peers: hub.Addrs()})
				linked(t, hub, original)

				twin := start(t, Config{Key: key, Peers: hub.Addrs()})
				eventually(t, "the twin is told why", func() bool { return twin.status(hub.id).LastError == errTwin.Error() })
				linked(t, hub, original)
				sessions, failures := original.count(hub), twin.failed()
				eventually(t, "the twin has tried thrice more", func() bool { return twin.failed() >= failures+3 })
				if original.count(hub) > sessions+1 || !original.status(hub.id).Neighbour { // one may have been starting
					t.Errorf("the original went from %d sessions to %d, and has %+v", sessions, original.count(hub), original.Peers())
				}

				must(t, original.Close())
				linked(t, hub, twin)
			})
		})
	}
}
