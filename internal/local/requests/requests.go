// Package requests pairs published requests with their replies.
package requests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/internal/local/topics"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// maxRequests is the most requests that wait for a reply.
const maxRequests = 65536

// ErrNoReply means that a request was published and nobody answered in time.
var ErrNoReply = errors.New("no reply")

// routeWait is how long a reply waits for its route. A request can outrun the
// adverts that show the way back.
const routeWait = 5 * time.Second

// Reply is a router.Reply.
type Reply struct {
	Data    []byte
	From    identity.Node
	Headers map[string]string
}

// request waits for its reply.
type request struct {
	replies chan<- Reply
	// private, unless zero, is the topic whose secret must seal a reply from another node.
	private identity.Topic
}

// Table holds the requests that wait for a reply, by their message's ID.
type Table struct {
	env    *shared.Env
	topics *topics.Table

	mu      sync.Mutex
	waiting map[uint64]request
}

// NewTable returns an empty table.
func NewTable(env *shared.Env, table *topics.Table) *Table {
	return &Table{env: env, topics: table, waiting: map[uint64]request{}}
}

// Await calls publish with a new message ID, and waits for the first reply to that.
func (r *Table) Await(ctx context.Context, t *topics.Topic, publish func(id uint64) error) (Reply, error) {
	id, replies := t.MessageIDs.Next(), make(chan Reply, 1)
	waiting := request{replies: replies}
	if r.topics.Secret(t.ID) != nil {
		waiting.private = t.ID
	}
	r.mu.Lock()
	if len(r.waiting) >= maxRequests {
		r.mu.Unlock()
		return Reply{}, r.env.Limits.Refuse(limits.Requests, "%d requests are waiting for replies; let some end first", maxRequests)
	}
	r.waiting[id] = waiting
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, id)
	}()

	if err := publish(id); err != nil {
		return Reply{}, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-r.env.Ctx.Done():
		return Reply{}, shared.ErrClosed
	case <-ctx.Done():
	}
	if err := ctx.Err(); !errors.Is(err, context.DeadlineExceeded) {
		return Reply{}, err
	}
	return Reply{}, fmt.Errorf("%w on %s (%w); check that a subscriber there replies, or wait longer", ErrNoReply, t.Label(), ctx.Err())
}

// TakeReplies opens sealed replies, gives waiting requests theirs, and returns the other messages.
func (r *Table) TakeReplies(from identity.Node, msgs []messages.EngineMessage) (others []messages.EngineMessage) {
	for _, m := range msgs {
		sealedBy, ok := r.openReply(from, &m)
		to, _ := m.Dst.Engine()
		r.mu.Lock()
		switch waiting, awaited := r.waiting[m.ReplyTo]; {
		case !ok:
			r.env.Refusals.Invalid.Add(1)
		case !awaited || to != r.env.Self.ID():
			others = append(others, m)
		case waiting.private != sealedBy && from != r.env.Node(): // any relay sees a request's ID
			r.env.Refusals.Invalid.Add(1)
		default:
			delete(r.waiting, m.ReplyTo)
			waiting.replies <- Reply{m.Body, from, m.Attributes.Headers()}
		}
		r.mu.Unlock()
	}
	return others
}

// openReply opens m if it is a sealed reply, and returns the topic whose secret did that.
func (r *Table) openReply(from identity.Node, m *messages.EngineMessage) (topic identity.Topic, ok bool) {
	topic, sealed := private.ReplyTopic(m)
	if !sealed {
		return topic, true
	}
	secret := r.topics.Secret(topic)
	return topic, secret != nil && secret.OpenReply(from, m)
}

// SendReply answers a message, sealed with secret unless that is nil.
func SendReply(ctx context.Context, env *shared.Env, request messages.EngineMessage, data []byte, headers map[string]string, secret *private.Invitation) error {
	attributes, err := messages.NewAttributes("", headers)
	m := messages.EngineMessage{Dst: messages.ToEngine(request.Src), ReplyTo: request.ID, RPrefs: request.RPrefs, Body: data, Attributes: attributes}
	if err := cmp.Or(err, m.Check()); err != nil {
		return err
	}
	if secret != nil {
		secret.SealReply(env.Node(), &m)
	}
	deadline := time.Now().Add(routeWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		_, err := env.Send(ctx, env.Self, m)
		if request.Src == env.Self.ID() && errors.Is(err, messages.ErrNoRoute) {
			return nil // it was answered already or has timed out, which a remote replier would not learn either
		}
		if !errors.Is(err, messages.ErrNoRoute) && !errors.Is(err, messages.ErrBusy) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
