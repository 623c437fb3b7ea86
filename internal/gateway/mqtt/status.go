package mqtt

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
)

// keptProblems is how many the status shows.
const keptProblems = 8

// counts is what has happened since the gateway started.
type counts struct {
	connected                       atomic.Int64
	received, sent, refused, missed atomic.Uint64

	log *slog.Logger
	// logLimit keeps strangers from filling the log. What it leaves out is still counted.
	logLimit *rate.Limiter

	mu       sync.Mutex
	dropped  map[string]uint64
	problems []hearsay.MQTTProblem
}

func (n *counts) init(log *slog.Logger) {
	n.log, n.logLimit, n.dropped = log, rate.NewLimiter(1, 50), map[string]uint64{}
	for _, cause := range causes {
		n.dropped[cause] = 0
	}
}

// report logs what went wrong for a client, and keeps it for the status.
func (n *counts) report(client, what, reason string) {
	if n.logLimit.Allow() {
		n.log.Warn(what, "client", client, "reason", reason)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.problems = slices.Insert(n.problems[:min(len(n.problems), keptProblems-1)], 0, hearsay.MQTTProblem{Time: time.Now(), Client: client, Message: what + ": " + reason})
}

func (n *counts) refuse(client, what string, err error) {
	n.refused.Add(1)
	n.report(client, "refused a "+what, err.Error())
}

func (n *counts) drop(client string, why *packet.Error) {
	n.report(client, "dropped a connection", why.Reason)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dropped[causeOf(why.Code)]++
}

func (g *Gateway) status() any {
	n, sessions := &g.counts, g.sessions.len()
	n.mu.Lock()
	defer n.mu.Unlock()
	return &hearsay.MQTTStatus{
		Addr: g.listener.Addr().String(), Connected: int(n.connected.Load()), Sessions: sessions,
		Received: n.received.Load(), Sent: n.sent.Load(), Refused: n.refused.Load(), Missed: n.missed.Load(),
		Dropped: maps.Clone(n.dropped), Problems: append([]hearsay.MQTTProblem{}, n.problems...),
	}
}
