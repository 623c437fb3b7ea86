package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/memory"
)

// A payload of up to smallBody bytes is part of what its connection costs. A larger one waits for memory, up to bodyPatience.
const smallBody = 4 << 10

// bodyPatience is changed only by tests.
var bodyPatience = 30 * time.Second

const bodiesWait = "requests with large bodies are waiting for memory, since earlier ones have yet to be sent, stored or answered; send fewer at once, or raise the memory budget"

// bodyPools are the memory for the payloads of requests. A request holds its payload until
// its reply has come, so each kind has a pool of its own, and none can wait for itself.
type bodyPools struct{ publishes, requests, replies *memory.Pool }

func newBodyPools(budget memory.Budget, tally *limits.Tally) bodyPools {
	pool := func() *memory.Pool {
		return memory.NewPool(budget.Bodies(), func() { tally.Note(limits.Memory, bodiesWait) })
	}
	return bodyPools{pool(), pool(), pool()}
}

// bodyRoom is the memory that one request has for the payload that it is reading.
type bodyRoom struct {
	ctx   context.Context
	pool  *memory.Pool
	taken int
}

func (r *bodyRoom) take(bytes int) error {
	if !r.pool.TryTake(bytes) {
		// A client that has closed only its side of the connection still wants its answer.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), bodyPatience)
		defer cancel()
		defer context.AfterFunc(r.ctx, func() { time.AfterFunc(publishGrace, cancel) })()
		if r.pool.Take(ctx, bytes) != nil {
			return refuse(http.StatusServiceUnavailable, "busy", bodiesWait)
		}
	}
	r.taken = bytes
	return nil
}

func (r *bodyRoom) free() {
	if r.taken > 0 {
		r.pool.Return(r.taken)
		r.taken = 0
	}
}

// unsizedPayloads reads a body whose payloads have no declared length. It takes room for the largest once one outgrows free.
type unsizedPayloads struct {
	in         io.Reader
	room       *bodyRoom
	free, read int
}

func (u *unsizedPayloads) Read(p []byte) (int, error) {
	if u.read > u.free && u.room.taken == 0 {
		if err := u.room.take(hearsay.MaxPayload); err != nil {
			return 0, err
		}
	}
	n, err := u.in.Read(p)
	u.read += n
	return n, err
}

// next says that the payload so far has been handed on.
func (u *unsizedPayloads) next() {
	u.read = 0
	u.room.free()
}
