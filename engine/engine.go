package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// ErrClosed means that an engine, or the node it belongs to, has been closed.
var ErrClosed = errors.New("closed")

// Mail is one thing in a mailbox: a record of package messages, a Batch,
// or an error that stands in the place of a topic's events.
type Mail struct {
	// From is the engine that posted it. An EngineMessage names its first sender in Src.
	From identity.Engine
	Body any
	// OnReply, unless nil, makes the mail a request. It is called once, from any
	// goroutine, and must not block. An answer that is an error says that the
	// request was not handled.
	OnReply func(answer any)
}

// Reply answers the mail, if it is a request.
func (m Mail) Reply(answer any) {
	if m.OnReply != nil {
		m.OnReply(answer)
	}
}

// Engine is an identity with a mailbox. Its methods are safe for concurrent use.
type Engine struct {
	key     identity.Key
	mailbox chan Mail
	done    chan struct{}
	stop    sync.Once
	posting sync.RWMutex // held by posters, so that Close knows when the mailbox can no longer grow
	running sync.WaitGroup
}

// New returns an engine whose mailbox holds capacity pieces of mail, or at least one.
func New(key identity.Key, capacity int) *Engine {
	return &Engine{key: key, mailbox: make(chan Mail, max(capacity, 1)), done: make(chan struct{})}
}

// ID returns the engine's identity.
func (e *Engine) ID() identity.Engine { return e.key.Engine() }

// Key returns the key with which the engine signs.
func (e *Engine) Key() identity.Key { return e.key }

// Done is closed when the engine is.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Post puts mail in the engine's mailbox, waiting for room. After an error the mail is not answered.
func (e *Engine) Post(ctx context.Context, mail Mail) error {
	e.posting.RLock()
	defer e.posting.RUnlock()
	if err := e.offer(mail); !errors.Is(err, messages.ErrBusy) {
		return err
	}
	select {
	case e.mailbox <- mail:
		return nil
	case <-e.done:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryPost is Post, but fails with messages.ErrBusy where Post would wait.
func (e *Engine) TryPost(mail Mail) error {
	e.posting.RLock()
	defer e.posting.RUnlock()
	err := e.offer(mail)
	if errors.Is(err, messages.ErrBusy) {
		return fmt.Errorf("%w: the mailbox of %s is full; try again once it has read its mail", err, e.ID())
	}
	return err
}

func (e *Engine) offer(mail Mail) error {
	select {
	case <-e.done:
		return ErrClosed
	default:
	}
	select {
	case e.mailbox <- mail:
		return nil
	default:
		return messages.ErrBusy
	}
}

// Send posts body to another engine and expects no answer.
func (e *Engine) Send(ctx context.Context, to *Engine, body any) error {
	return to.Post(ctx, Mail{From: e.ID(), Body: body})
}

// Ask posts body to another engine and waits for the answer.
func (e *Engine) Ask(ctx context.Context, to *Engine, body any) (any, error) {
	answers := make(chan any, 1)
	if err := to.Post(ctx, Mail{From: e.ID(), Body: body, OnReply: func(answer any) { answers <- answer }}); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		if err, failed := answer.(error); failed {
			return nil, err
		}
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Request is Ask for a request that a messages.TopicResponse answers. It returns that response's error.
func (e *Engine) Request(ctx context.Context, to *Engine, body any) error {
	answer, err := e.Ask(ctx, to, body)
	if err != nil {
		return err
	}
	response, ok := answer.(messages.TopicResponse)
	if !ok {
		return fmt.Errorf("a %T is answered by a %T and not a TopicResponse; send it with Ask", body, answer)
	}
	return response.Err
}

// Receive waits for the next piece of mail.
func (e *Engine) Receive(ctx context.Context) (Mail, error) {
	select {
	case mail := <-e.mailbox:
		return mail, nil
	case <-e.done:
		return Mail{}, ErrClosed
	case <-ctx.Done():
		return Mail{}, ctx.Err()
	}
}

// Pending returns how much mail is waiting.
func (e *Engine) Pending() int { return len(e.mailbox) }

// Start hands each piece of mail to handle, on one goroutine, until the engine is closed.
func (e *Engine) Start(handle func(Mail)) {
	e.running.Go(func() {
		for {
			mail, err := e.Receive(context.Background())
			if err != nil {
				return
			}
			handle(mail)
		}
	})
}

// Close stops the engine, waits for the handler given to Start, and answers
// unread requests with ErrClosed. The handler itself must not call it.
func (e *Engine) Close() {
	e.stop.Do(func() { close(e.done) })
	e.running.Wait()
	e.posting.Lock()
	var unread []Mail
	for more := true; more; {
		select {
		case mail := <-e.mailbox:
			unread = append(unread, mail)
		default:
			more = false
		}
	}
	e.posting.Unlock()
	for _, mail := range unread {
		mail.Reply(ErrClosed)
	}
}
