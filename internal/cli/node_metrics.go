package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"golang.org/x/net/netutil"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/metrics"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// serveMetrics opens the listener for monitoring, if one was asked for.
func serveMetrics(ctx context.Context, e *env, addr string, node *hearsay.Node) (stop func(), err error) {
	if addr == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w; give --metrics a free port on an address of this machine", err)
	}
	server := metrics.NewServer(node)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(netutil.LimitListener(listener, openfiles.Current().Metrics)); !errors.Is(err, http.ErrServerClosed) {
			e.warnf("no longer serving metrics: %v", err)
		}
	})
	e.sayf("metrics at http://%[1]s/metrics, and health at http://%[1]s/healthz", listener.Addr())
	return func() {
		_ = server.Close()
		serving.Wait()
	}, nil
}
