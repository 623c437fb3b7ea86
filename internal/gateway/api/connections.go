package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// spareConnections is the most past a limit that are kept long enough to be told why they are refused.
const spareConnections = 64

// connectionPool is the open files that a Server's listeners share.
type connectionPool struct {
	// Up to most connections are served, and spare more are told why they are not.
	// A guarded listener stops short by twice spare, so that strangers cannot shut out the control socket.
	most, spare int64
	open        atomic.Int64
}

func newConnectionPool(files int) *connectionPool {
	spare := int64(min(files/32, spareConnections))
	return &connectionPool{most: int64(files) - spare, spare: spare}
}

func (p *connectionPool) mostGuarded() int64 { return p.most - 2*p.spare }

// mostSubscriptions leaves each a second connection, for acknowledging or publishing.
func (p *connectionPool) mostSubscriptions() int { return int(p.mostGuarded() / 2) }

// connectionLimit counts one listener's connections, and refuses those past its own limit or the pool's.
type connectionLimit struct {
	server     *Server
	mostInPool int64
	open       atomic.Int64
}

// refusalKey holds the *Error for a connection that is past a limit.
type refusalKey struct{}

func (l *connectionLimit) admit(ctx context.Context, conn net.Conn) context.Context {
	s := l.server
	s.children.Add(1)
	pastOwn, pastPool := l.open.Add(1)-int64(s.options.MaxConnections), s.connections.open.Add(1)-l.mostInPool
	var why string
	switch {
	case pastOwn > 0:
		why = fmt.Sprintf("the node has %d HTTP connections open; close some, or reuse them", s.options.MaxConnections)
	case pastPool > 0:
		why = fmt.Sprintf("the node has %d HTTP connections open, and no files for more; close some, or %s", l.mostInPool, openfiles.Remedy)
	default:
		return ctx
	}
	s.options.Limits.Note(limits.Connections, why)
	if max(pastOwn, pastPool) > s.connections.spare {
		_ = conn.Close()
	}
	return context.WithValue(ctx, refusalKey{}, refuse(http.StatusServiceUnavailable, "too_many_connections", "%s", why))
}

func (l *connectionLimit) track(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		l.open.Add(-1)
		l.server.connections.open.Add(-1)
		l.server.children.Done()
	}
}

func (l *connectionLimit) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusal, ok := r.Context().Value(refusalKey{}).(*Error); ok {
			refuseAndClose(w, r, refusal)
			return
		}
		next.ServeHTTP(w, r)
	})
}
