package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/quic-go/quic-go"

	"github.com/hearsay/hearsay/identity"
)

// aheadBy2h is the identity that libp2p makes on a machine whose clock is two hours ahead of ours.
func aheadBy2h(key crypto.PrivKey) (*libp2ptls.Identity, error) {
	return certify(key, time.Now().Add(time.Hour))
}

func TestTCPConnectsWhateverTheClocks(t *testing.T) {
	t.Parallel()
	ahead := libp2p.Security(libp2ptls.ID, func(id protocol.ID, key crypto.PrivKey, muxers []upgrader.StreamMuxer) (c *clocklessTLS, err error) {
		c, err = newClocklessTLS(id, key, muxers)
		if err == nil {
			c.identity, err = aheadBy2h(key)
		}
		return c, err
	})
	a := start(t, Config{})
	linked(t, a, start(t, Config{Host: stockHost(t, identity.NewKey(), ahead), Peers: []string{a.addr()}}))
	listener := start(t, Config{Host: stockHost(t, identity.NewKey(), ahead)})
	must(t, a.AddPeer(listener.addr()))
	linked(t, a, listener)

	// A stock peer checks our dates by its own clock.
	key, err := hostKey(a.cfg.Key)
	must(t, err)
	ours, err := newClocklessTLS(libp2ptls.ID, key, nil)
	must(t, err)
	config, _ := ours.identity.ConfigForPeer("")
	cert, err := x509.ParseCertificate(config.Certificates[0].Certificate[0])
	if err != nil || cert.NotBefore.Year() > 1970 {
		t.Errorf("our certificate would be refused by a clock that was never set: %v", err)
	}
	linked(t, a, start(t, Config{Host: stockHost(t, identity.NewKey(), libp2p.Security(libp2ptls.ID, libp2ptls.New)), Peers: []string{a.addr()}}))
}

func TestCertificateMustBeSignedByTheNodesKey(t *testing.T) {
	t.Parallel()
	if _, err := certifiedKey(selfSigned(t).Certificates[0].Certificate); err == nil {
		t.Error("a certificate that names no node was taken")
	}
	if _, err := certifiedKey(nil); err == nil {
		t.Error("no certificate at all was taken")
	}
}

func TestQUICNamesTheClock(t *testing.T) {
	t.Parallel()
	for _, behind := range []string{"dialler", "listener"} {
		t.Run(behind, func(t *testing.T) {
			t.Parallel()
			theirs := identity.NewKey()
			key, err := hostKey(theirs)
			must(t, err)
			certified, err := aheadBy2h(key)
			if behind == "listener" {
				certified, err = libp2ptls.NewIdentity(key)
			}
			must(t, err)
			listener, err := quic.ListenAddr("127.0.0.1:0", &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				config, _ := certified.ConfigForPeer("")
				config.VerifyPeerCertificate = func(chain [][]byte, _ [][]*x509.Certificate) error {
					cert, err := x509.ParseCertificate(chain[0])
					if err == nil && cert.NotBefore.After(time.Now().Add(-2*time.Hour)) {
						err = errors.New("not yet valid")
					}
					return err
				}
				return config, nil
			}}, nil)
			must(t, err)
			defer func() { _ = listener.Close() }()
			a := start(t, Config{Peers: []string{fmt.Sprintf("/ip4/127.0.0.1/udp/%d/quic-v1/p2p/%s", listener.Addr().(*net.UDPAddr).Port, theirs.Node())}})
			eventually(t, "the dial fails", func() bool { return a.failed() > 0 })
			if got := a.status(theirs.Node()).LastError; !strings.Contains(got, clockRemedy) {
				t.Errorf("got %q", got)
			}
		})
	}
}
