package transport

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// The dates of a certificate that every clock accepts.
var (
	earliest = time.Unix(0, 0)
	latest   = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// clocklessTLS is libp2p's TLS handshake with no regard to the date. libp2p
// makes a certificate that starts an hour before the process, so a peer whose
// clock is further behind refuses it. The dates protect nothing: the node's key
// signs the certificate's key and not them.
//
// Noise has no dates, but the dialler chooses, and a stock one chooses TLS.
type clocklessTLS struct {
	self     peer.ID
	identity *libp2ptls.Identity
	muxers   []string
}

func newClocklessTLS(_ protocol.ID, key crypto.PrivKey, muxers []upgrader.StreamMuxer) (*clocklessTLS, error) {
	self, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	c := &clocklessTLS{self: self}
	for _, m := range muxers {
		c.muxers = append(c.muxers, string(m.ID))
	}
	c.identity, err = certify(key, earliest)
	return c, err
}

func certify(key crypto.PrivKey, from time.Time) (*libp2ptls.Identity, error) {
	template := &x509.Certificate{NotBefore: from, NotAfter: latest, Subject: pkix.Name{SerialNumber: rand.Text()}}
	return libp2ptls.NewIdentity(key, libp2ptls.WithCertTemplate(template))
}

func (*clocklessTLS) ID() protocol.ID { return libp2ptls.ID }

func (c *clocklessTLS) SecureInbound(ctx context.Context, conn net.Conn, want peer.ID) (sec.SecureConn, error) {
	return c.handshake(ctx, tls.Server, conn, want)
}

func (c *clocklessTLS) SecureOutbound(ctx context.Context, conn net.Conn, want peer.ID) (sec.SecureConn, error) {
	return c.handshake(ctx, tls.Client, conn, want)
}

// handshake takes any peer if want is empty.
func (c *clocklessTLS) handshake(ctx context.Context, side func(net.Conn, *tls.Config) *tls.Conn, conn net.Conn, want peer.ID) (sec.SecureConn, error) {
	secured := &tlsConn{local: c.self}
	config, _ := c.identity.ConfigForPeer(want)
	config.NextProtos = slices.Concat(c.muxers, config.NextProtos)
	config.VerifyPeerCertificate = func(chain [][]byte, _ [][]*x509.Certificate) (err error) { //nolint:gosec // libp2p turns resumption off
		secured.remoteKey, err = certifiedKey(chain)
		if err != nil {
			return err
		}
		secured.remote, err = peer.IDFromPublicKey(secured.remoteKey)
		if err == nil && want != "" && secured.remote != want {
			return sec.ErrPeerIDMismatch{Expected: want, Actual: secured.remote}
		}
		return err
	}
	secured.Conn = side(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	if agreed := secured.ConnectionState().NegotiatedProtocol; slices.Contains(c.muxers, agreed) {
		secured.state = network.ConnectionState{StreamMultiplexer: protocol.ID(agreed), UsedEarlyMuxerNegotiation: true}
	}
	return secured, nil
}

// certifiedKey makes all of libp2p's checks but that of the dates.
func certifiedKey(chain [][]byte) (crypto.PubKey, error) {
	if len(chain) != 1 {
		return nil, errors.New("the peer did not send exactly one certificate")
	}
	cert, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return nil, err
	}
	cert.NotBefore, cert.NotAfter = earliest, latest
	return libp2ptls.PubKeyFromCertChain([]*x509.Certificate{cert})
}

// tlsConn is a connection that clocklessTLS has secured.
type tlsConn struct {
	*tls.Conn
	local, remote peer.ID
	remoteKey     crypto.PubKey
	state         network.ConnectionState
}

func (c *tlsConn) LocalPeer() peer.ID                 { return c.local }
func (c *tlsConn) RemotePeer() peer.ID                { return c.remote }
func (c *tlsConn) RemotePublicKey() crypto.PubKey     { return c.remoteKey }
func (c *tlsConn) ConnState() network.ConnectionState { return c.state }
