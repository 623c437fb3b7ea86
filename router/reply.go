package router

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// ErrNoReply means that a request was published and nobody answered in time.
var ErrNoReply = errors.New("no reply")

var errNoEvent = errors.New("there is nothing to reply to: the event did not come from a subscription")

// routeWait is how long a reply waits for its route. A request can outrun the
// adverts that show the way back.
const routeWait = 5 * time.Second

// Reply is the answer to a request.
type Reply struct {
	Data []byte
	// From is the node that signed it.
	From identity.Node
}

// request waits for its reply.
type request struct {
	replies chan<- Reply
	// private, unless zero, is the topic whose secret must seal a reply from another node.
	private identity.Topic
}

// Request publishes data on a topic, and returns the first reply that a
// subscriber gives with Event.Reply. It waits until ctx ends or, if ctx has no
// deadline, for 10 seconds. At a deadline the error is ErrNoReply.
func (r *Router) Request(ctx context.Context, topic string, data []byte, options PublishOptions) (Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	o, err := r.outlet(ctx, topic, options)
	if err != nil {
		return Reply{}, err
	}
	replies := make(chan Reply, 1)
	r.mu.Lock()
	if len(r.requests) >= maxRequests {
		r.mu.Unlock()
		return Reply{}, r.limits.Refuse(limits.Requests, "%d requests are waiting for replies; let some end first", maxRequests)
	}
	o.topic.lastID++
	id := o.topic.lastID
	waiting := request{replies: replies}
	if r.secrets[o.topic.id] != nil {
		waiting.private = o.topic.id
	}
	r.requests[id] = waiting
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.requests, id)
	}()

	if _, err := o.publish(ctx, data, id); err != nil {
		return Reply{}, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-r.ctx.Done():
		return Reply{}, errClosed
	case <-ctx.Done():
	}
	if err := ctx.Err(); !errors.Is(err, context.DeadlineExceeded) {
		return Reply{}, err
	}
	return Reply{}, fmt.Errorf("%w on %s (%w); check that a subscriber there replies, or wait longer", ErrNoReply, o.topic.label(), ctx.Err())
}

// takeReplies opens sealed replies, gives waiting requests theirs, and returns the other messages.
func (r *Router) takeReplies(from identity.Node, msgs []messages.EngineMessage) (others []messages.EngineMessage) {
	for _, m := range msgs {
		sealedBy, ok := r.openReply(from, &m)
		to, _ := m.Dst.Engine()
		r.mu.Lock()
		switch waiting, awaited := r.requests[m.ReplyTo]; {
		case !ok:
			r.refusals.invalid.Add(1)
		case !awaited || to != r.self.ID():
			others = append(others, m)
		case waiting.private != sealedBy && from != r.node(): // any relay sees a request's ID
			r.refusals.invalid.Add(1)
		default:
			delete(r.requests, m.ReplyTo)
			waiting.replies <- Reply{m.Body, from}
		}
		r.mu.Unlock()
	}
	return others
}

func (r *Router) reply(ctx context.Context, request messages.EngineMessage, data []byte, secret *private.Invitation) error {
	m := messages.EngineMessage{Dst: messages.ToEngine(request.Src), ReplyTo: request.ID, RPrefs: request.RPrefs, Body: data}
	if err := m.Check(); err != nil {
		return err
	}
	if secret != nil {
		secret.SealReply(r.node(), &m)
	}
	deadline := time.Now().Add(routeWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		_, err := r.Send(ctx, r.self, m)
		if request.Src == r.self.ID() && errors.Is(err, messages.ErrNoRoute) {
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
