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

// A payload of up to smallBody bytes is part of what its connection costs, and a larger one waits for memory.
// Up to mediumBody it has a pool of its own, so that a few slow uploads of the largest hold up only their like.
const smallBody, mediumBody = 4 << 10, 64 << 10

// bodyPatience is the longest of those waits. Only tests change it.
var bodyPatience = 30 * time.Second

const bodiesWait = "requests with large bodies are waiting for memory, since earlier ones have yet to be sent or stored; send fewer at once, or raise the memory budget"

type bodyPools struct{ medium, large *memory.Pool }

func newBodyPools(budget memory.Budget, tally *limits.Tally) bodyPools {
	noteWait := func() { tally.Note(limits.Memory, bodiesWait) }
	return bodyPools{memory.NewPool(budget.Bodies()/4, noteWait), memory.NewPool(budget.Bodies()/4*3, noteWait)}
}

func (p bodyPools) of(bytes int) *memory.Pool {
	if bytes <= mediumBody {
		return p.medium
	}
	return p.large
}

// bodyRoom is the memory that one request has for the payload that it is reading.
type bodyRoom struct {
	ctx      context.Context
	pools    bodyPools
	patience time.Duration
	taken    int
}

func (r *bodyRoom) take(bytes int) error {
	if pool := r.pools.of(bytes); !pool.TryTake(bytes) {
		ctx, release := outlasting(r.ctx)
		defer release()
		ctx, cancel := context.WithTimeout(ctx, r.patience)
		defer cancel()
		if pool.Take(ctx, bytes) != nil {
			return refuse(http.StatusServiceUnavailable, "busy", bodiesWait)
		}
	}
	r.taken = bytes
	return nil
}

func (r *bodyRoom) free() {
	if r.taken > 0 {
		r.pools.of(r.taken).Return(r.taken)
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
