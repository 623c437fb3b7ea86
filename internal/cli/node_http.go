package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/gateway/web"
	"github.com/hearsay/hearsay/internal/storage/datadir"
)

// serveHTTP opens the TCP listener, if one was asked for.
func serveHTTP(ctx context.Context, e *env, f *nodeFlags, server *api.Server, dir *datadir.Dir) error {
	if f.http == "" {
		return nil
	}
	token, err := api.LoadToken(dir)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.http)
	if err != nil {
		return fmt.Errorf("cannot serve HTTP: %w; give --http a free port on an address of this machine", err)
	}
	server.Handle(restartRoute, serveRestart(dir.Path(), listener.Addr().String()))
	server.ServeGuarded(api.DropSilent(listener), api.Guard{Token: token, Hosts: f.httpHosts})
	e.sayf("HTTP API at http://%s, with its token in %s", listener.Addr(), filepath.Join(dir.Path(), api.TokenFile))
	if e.stderr.terminal {
		e.sayf("dashboard at %s", web.SignInLink(listener.Addr(), token))
	} else { // it may be a service's log, which more people can read than the data directory
		e.sayf("dashboard at %s; sign in by pasting that token", web.Link(listener.Addr()))
	}
	if addr, err := netip.ParseAddrPort(listener.Addr().String()); err == nil && !addr.Addr().IsLoopback() {
		e.warnf("warning: HTTP is not encrypted, so the token and events can be read on the way; put a TLS proxy in front")
	}
	return nil
}
