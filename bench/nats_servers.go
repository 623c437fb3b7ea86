package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// natsSetup says how NATS is run. More servers than one form a cluster.
type natsSetup struct {
	servers      int
	tls, durable bool
	// sync makes JetStream sync each write before its ack; by default it does so every two minutes.
	sync bool
}

// natsServers are embedded in this process, and listen on loopback.
type natsServers struct {
	natsSetup
	running []*server.Server
	dir     string
	// serverTLS and clientTLS are nil without TLS.
	serverTLS, clientTLS *tls.Config
}

// start must be followed by stop, even if it fails.
func (s *natsServers) start() (err error) {
	if s.durable {
		if s.dir, err = os.MkdirTemp("", "hearsay-bench-"); err != nil {
			return err
		}
	}
	if s.tls {
		if s.serverTLS, s.clientTLS, err = selfSigned(); err != nil {
			return err
		}
	}
	var ports []int
	if s.servers > 1 { // JetStream will not start in a cluster unless it is told the routes beforehand
		if ports, err = freePorts(s.servers); err != nil {
			return err
		}
	}
	for i := range s.servers {
		started, err := server.NewServer(s.options(i, ports))
		if err != nil {
			return err
		}
		s.running = append(s.running, started)
		started.Start()
		if !started.ReadyForConnections(10 * time.Second) {
			return errors.New("a NATS server did not start")
		}
	}
	return nil
}

func (s *natsServers) options(i int, clusterPorts []int) *server.Options {
	options := &server.Options{
		ServerName: fmt.Sprint("server", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: s.durable, SyncAlways: s.sync, TLSConfig: s.serverTLS,
	}
	if s.durable {
		options.StoreDir = filepath.Join(s.dir, options.ServerName)
	}
	for other, port := range clusterPorts {
		if other == i {
			options.Cluster = server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: port}
		} else {
			options.Routes = append(options.Routes, &url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", port)})
		}
	}
	return options
}

// connect spreads the clients over the servers.
func (s *natsServers) connect(client int) (*nats.Conn, error) {
	options := []nats.Option{nats.NoEcho()}
	if s.tls {
		options = append(options, nats.Secure(s.clientTLS))
	}
	return nats.Connect(s.running[client%len(s.running)].ClientURL(), options...)
}

func (s *natsServers) stop() error {
	for _, running := range s.running {
		running.Shutdown()
		running.WaitForShutdown()
	}
	return os.RemoveAll(s.dir)
}

// freePorts holds each port until it has all, so that they differ.
func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// selfSigned makes a certificate for loopback, and a client that trusts it alone.
func selfSigned() (forServer, forClient *tls.Config, err error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, &tls.Config{RootCAs: roots}, nil
}
