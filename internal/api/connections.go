package api

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// spareConnections is how many past the limit are kept long enough to be told why they are refused.
const spareConnections = 64

// connectionLimit counts one listener's connections, and refuses those past the limit.
type connectionLimit struct {
	most     int64
	open     atomic.Int64
	children *sync.WaitGroup
}

type overLimit struct{}

func (l *connectionLimit) admit(ctx context.Context, conn net.Conn) context.Context {
	l.children.Add(1)
	open := l.open.Add(1)
	if open > l.most+spareConnections {
		_ = conn.Close()
	}
	return context.WithValue(ctx, overLimit{}, open > l.most)
}

func (l *connectionLimit) track(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		l.open.Add(-1)
		l.children.Done()
	}
}

func (l *connectionLimit) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(overLimit{}) == true {
			turnAway(w, r, refuse(http.StatusServiceUnavailable, "too_many_connections", "the node has %d HTTP connections open; close some, or reuse them", l.most))
			return
		}
		next.ServeHTTP(w, r)
	})
}
