package playground

import (
	"context"
	"errors"
	"net"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/gateway/web"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/testnet"
)

const anyPort = "127.0.0.1:0"

// A member is a node, with what `hearsay node --http` would put around it.
type member struct {
	*testnet.Node
	leaf      bool
	server    *api.Server
	address   string // kept across restarts, so that an open dashboard reconnects
	dashboard string
	atStop    hearsay.Status // as it was when it last stopped
}

func (m *member) serve(ctx context.Context) error {
	parts := (*wiring.Node)(m.Hearsay()).Parts()
	m.server = api.NewServer(m.Hearsay(), api.Options{Pages: web.Dashboard(), Limits: parts.Router.Limits()})
	socket, err := parts.Dir.ListenSocket()
	if err != nil {
		return err
	}
	m.server.ServeTrusted(socket)
	token, err := api.LoadToken(parts.Dir)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", m.address)
	if err != nil { // another program took the port while the node was stopped
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
		if err != nil {
			return err
		}
	}
	m.server.ServeGuarded(listener, api.Guard{Token: token})
	m.address, m.dashboard = listener.Addr().String(), web.SignInLink(listener.Addr(), token)
	return nil
}

func (m *member) stopServing() {
	if m.server != nil {
		m.server.Close()
		m.server = nil
	}
}

func (m *member) status() hearsay.Status {
	if m.Running() {
		return m.Status()
	}
	return m.atStop
}

type runningChange struct {
	Node    string `json:"node"`
	Running bool   `json:"running"`
}

// setRunning stops or starts a node, and its subscribers with it.
func (p *Playground) setRunning(ctx context.Context, want runningChange) error {
	m, err := p.member(want.Node)
	if err != nil || m.Running() == want.Running {
		return err
	}
	if !want.Running {
		for _, s := range p.subscribers {
			if s.member == m {
				s.suspend()
			}
		}
		m.atStop = m.Status()
		defer m.stopServing()
		return m.Stop()
	}
	ctx = context.WithoutCancel(ctx) // a page that closes must not leave half a node
	if err := m.Restart(ctx); err != nil {
		return err
	}
	err = m.serve(ctx)
	for _, s := range p.subscribers {
		if s.member == m {
			err = errors.Join(err, s.resume(ctx))
		}
	}
	return err
}

// restore heals every link and starts every node.
func (p *Playground) restore(ctx context.Context, _ struct{}) error {
	err := p.network.Heal()
	for _, m := range p.members {
		err = errors.Join(err, p.setRunning(ctx, runningChange{Node: m.Name(), Running: true}))
	}
	return err
}
