package transport

import (
	"strings"
	"testing"
)

func TestPeersThatDialInLeaveFilesForOurOwnDials(t *testing.T) {
	t.Parallel()
	hub := start(t, Config{Listen: []string{anyTCP}, files: 4})
	for range 3 {
		linked(t, hub, start(t, Config{NoListen: true, Peers: hub.Addrs()}))
	}
	late := start(t, Config{NoListen: true, Peers: hub.Addrs()})
	eventually(t, "the fourth is refused", func() bool { return late.failed() > 0 && len(hub.Limits()) > 0 })
	if got := hub.Limits()[0]; got.Name != "connections" || !strings.Contains(got.Message, "ulimit -n") {
		t.Errorf("got %+v", got)
	}
	wanted := start(t, Config{Listen: []string{anyTCP}})
	must(t, hub.AddPeer(wanted.addr()))
	linked(t, hub, wanted)
}
