package transport

import (
	"strings"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/hearsay/hearsay/identity"
)

// The old connection never closes. Left to its silence, recovery takes 30 s or
// more, which is longer than our patience.
func TestRestartedPeerReplacesItsLingeringStream(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string][]string{"tcp": {anyTCP}, "quic": {anyQUIC}} {
		t.Run(name+"/listener restarts", func(t *testing.T) {
			t.Parallel()
			eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
				a := start(t, Config{Key: keyA, Listen: listen})
				between := newProxy(t, a)
				b := start(t, Config{Key: keyB, Peers: []string{between.addr}})
				gossips(t, a, b)
				between.darken()
				must(t, a.Close())
				a = start(t, Config{Key: keyA, Listen: listen})
				between.point(t, a)
				if stream := b.stream(a); stream != nil {
					_, _ = stream.Write([]byte{0}) // too small to draw a stateless reset from QUIC
				}
				recovers(t, a, b)
			})
		})
		t.Run(name+"/dialler restarts", func(t *testing.T) {
			t.Parallel()
			eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
				b := start(t, Config{Key: keyB, Listen: listen})
				between := newProxy(t, b)
				a := start(t, Config{Key: keyA, Peers: []string{between.addr}})
				gossips(t, a, b)
				between.darken()
				must(t, a.Close())
				recovers(t, start(t, Config{Key: keyA, Peers: b.Addrs()}), b)
			})
		})
	}
}

func recovers(t *testing.T, restarted, survivor *node) {
	t.Helper()
	began := time.Now()
	eventually(t, "the new stream is up", func() bool { return restarted.stream(survivor) != nil })
	t.Logf("recovered in %v", time.Since(began))
	linked(t, restarted, survivor)
	eventually(t, "the old connection is gone", func() bool { return len(survivor.host.Network().ConnsToPeer(restarted.self)) == 1 })
	gossips(t, restarted, survivor)
	gossips(t, survivor, restarted)
}

func TestOnlyGivenAddressesAreDialled(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	between := newProxy(t, a)
	b := start(t, Config{Peers: []string{between.addr}})
	gossips(t, a, b)
	eventually(t, "identify has told b of a's own addresses", func() bool { return ma.Contains(b.book.certifiedPeerstore.Addrs(a.self), a.host.Addrs()[0]) })
	between.darken()
	between.cut()
	b.Suggest([]Candidate{{Node: a.id, Addrs: a.Addrs()}})
	eventually(t, "b has failed a few times", func() bool { return b.failed() >= 4 })
	if b.count(a) != 1 || len(a.Peers()) != 0 {
		t.Fatalf("something got round the proxy: %+v", a.Peers())
	}
}

func TestManyCutsDoNotSlowRedialling(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	between := newProxy(t, a)
	b := start(t, Config{Peers: []string{between.addr}})
	for round := 1; round <= 20; round++ {
		eventually(t, "the link is back", func() bool { return a.count(b) == round && b.count(a) == round })
		between.cut()
	}
	if b.failed() > 0 {
		t.Errorf("a cut counted as a failure, and so lengthens the backoff: %v", b.failures)
	}
	gossips(t, a, b)
	gossips(t, b, a)
}

func TestPeerThatIsDownShowsWhyAndJoinsUnaided(t *testing.T) {
	t.Parallel()
	a := prepare(t, Config{})
	b := start(t, Config{Peers: []string{a.addr()}})
	eventually(t, "b has failed twice", func() bool { return b.failed() >= 2 })
	got := b.status(a.id)
	if got.Addr != a.addr() || got.Connected || !got.Configured || got.LastError == "" || got.NextTry.IsZero() || time.Until(got.NextTry) > maxBackoff {
		t.Errorf("got %+v", got)
	}
	linked(t, a.run(), b)
	if got := b.status(a.id); got.LastError != "" || !got.NextTry.IsZero() {
		t.Errorf("once up, got %+v", got)
	}
}

func TestDialThatHangsIsShownBeforeItFails(t *testing.T) {
	t.Parallel()
	mute, err := manet.Listen(ma.StringCast(anyTCP))
	must(t, err)
	defer func() { _ = mute.Close() }()
	other := identity.NewKey().Node()
	a := start(t, Config{Peers: []string{withID(mute.Multiaddr(), idOf(other))}})
	eventually(t, "a says why", func() bool { return a.status(other).LastError == errSlowDial.Error() })
	if a.failed() > 0 {
		t.Errorf("the dial was given up: %v", a.failures)
	}
}

func TestAddressesMergeAndRemovalIsFinal(t *testing.T) {
	t.Parallel()
	a, other := start(t, Config{}), start(t, Config{})
	b := start(t, Config{Peers: []string{strings.Replace(other.addr(), other.id.String(), a.id.String(), 1)}})
	eventually(t, "b says who is really there", func() bool { return strings.Contains(b.status(a.id).LastError, "is "+other.id.String()) })
	must(t, b.AddPeer(a.addr()))
	linked(t, a, b)
	if len(b.Peers()) != 1 {
		t.Errorf("got %+v", b.Peers())
	}
	b.RemovePeer(a.id)
	eventually(t, "both have let go", func() bool { return len(a.Peers())+len(b.Peers()) == 0 })
	eventually(t, "b's dialler has ended", func() bool { return !b.host.ConnManager().IsProtected(a.self, "") })
	must(t, b.AddPeer(a.addr()))
	eventually(t, "they link again", func() bool { return b.count(a) == 2 })
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var b backoff
	for _, ms := range []int{50, 100, 200, 400, 800, 1600, 2000, 2000} {
		if wait, most := b.next(), time.Duration(ms)*time.Millisecond; wait > most || wait < most/2 {
			t.Errorf("got %v, want at most %v and at least half that", wait, most)
		}
	}
}
