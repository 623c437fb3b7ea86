package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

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
	listener, scheme := api.DropSilent(listener), "http"
	if f.httpTLS != nil {
		f.httpTLS.NextProtos = []string{"http/1.1"} // the limits and deadlines are a connection's, so each stream needs its own
		listener, scheme = tls.NewListener(listener, f.httpTLS), "https"
	}
	server.ServeGuarded(listener, api.Guard{Token: token, Hosts: f.httpHosts, Origins: f.httpOrigins})
	e.sayf("HTTP API at %s://%s, with its token in %s", scheme, listener.Addr(), filepath.Join(dir.Path(), api.TokenFile))
	if e.stderr.terminal {
		e.sayf("dashboard at %s%s", scheme, strings.TrimPrefix(web.SignInLink(listener.Addr(), token), "http"))
	} else { // it may be a service's log, which more people can read than the data directory
		e.sayf("dashboard at %s%s; sign in by pasting that token", scheme, strings.TrimPrefix(web.Link(listener.Addr()), "http"))
	}
	if addr, err := netip.ParseAddrPort(listener.Addr().String()); err == nil && !addr.Addr().IsLoopback() && f.httpTLS == nil {
		e.warnf("warning: HTTP is not encrypted, so the token and events can be read on the way; give --http-cert and --http-key, or put a TLS proxy in front")
	}
	return nil
}
