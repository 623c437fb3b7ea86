package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Send posts one message from an engine to the Router, waits for the answer, and
// returns the message's ID. A message for a topic is then durable; any other is
// in its engine's mailbox, or on its way to another node.
func (r *Router) Send(ctx context.Context, from *engine.Engine, message messages.EngineMessage) (id uint64, err error) {
	message.Body = bytes.Clone(message.Body) // the caller has it back if ctx ends first
	batch := engine.Batch{Messages: []messages.EngineMessage{message}}
	if err := r.submit(ctx, from, batch).Err; err != nil {
		return 0, err
	}
	return batch.Messages[0].ID, nil
}

// submit posts a batch to the Router's mailbox and waits for its receipt.
func (r *Router) submit(ctx context.Context, from *engine.Engine, batch engine.Batch) engine.Receipt {
	answer, err := from.Ask(ctx, r.self, batch)
	if errors.Is(err, engine.ErrClosed) {
		err = errClosed
	}
	if err != nil {
		return engine.Receipt{Err: err}
	}
	receipt, ok := answer.(engine.Receipt)
	if !ok {
		receipt.Err = fmt.Errorf("the PubSub engine answered a Batch with a %T and not a Receipt", answer)
	}
	return receipt
}

// route sends a batch on its way, and sees that the mail is answered.
func (r *Router) route(mail engine.Mail, batch engine.Batch) {
	err := r.admit(mail.From, batch)
	if err == nil {
		if id, ok := batch.Messages[0].Dst.Topic(); !ok {
			err = r.unicast(batch.Messages)
		} else if err = r.multicast(mail, id, batch); err == nil {
			return
		}
	}
	r.answer(mail, engine.Receipt{Err: err})
}

// answer gives the sender its receipt. A sender that wants none has its failures logged.
func (r *Router) answer(mail engine.Mail, answer any) {
	if receipt, ok := answer.(engine.Receipt); ok && receipt.Err != nil && mail.OnReply == nil {
		r.log.Warn("a message was refused", "from", mail.From, "error", receipt.Err)
	}
	mail.Reply(answer)
}

// admit checks a batch, and fills in its messages' source.
func (r *Router) admit(from identity.Engine, batch engine.Batch) error {
	if len(batch.Messages) == 0 || from.IsZero() {
		return fmt.Errorf("%w: mail for the Router needs a sender and at least one message", messages.ErrMalformed)
	}
	first, now := &batch.Messages[0], time.Now()
	local := first.RPrefs.Scope == messages.ScopeLocal
	for i := range batch.Messages {
		m := &batch.Messages[i]
		if m.Src.IsZero() {
			m.Src = from
		}
		if m.Src != from {
			return fmt.Errorf("%w: %s sent a message whose Src is %s; leave Src zero", messages.ErrMalformed, from, m.Src)
		}
		if err := m.Check(); err != nil {
			return err
		}
		if m.Protocol.Name == messages.SealedProtocol && m.Dst.Kind() == messages.DestinationTopic {
			return fmt.Errorf("%w: the protocol name %s is reserved for private topics; choose another", messages.ErrMalformed, m.Protocol.Name)
		}
		if m.Dst != first.Dst || local != (m.RPrefs.Scope == messages.ScopeLocal) {
			return fmt.Errorf("%w: the messages of a batch share one destination and one scope; split it", messages.ErrMalformed)
		}
		if m.Expired(now) {
			r.refusals.expired.Add(1)
			return fmt.Errorf("%w %s before it was sent; give it longer", messages.ErrExpired, now.Sub(m.Expiry).Round(time.Microsecond))
		}
	}
	if batch.Replicas < 0 || batch.Replicas > 0 && (local || first.Dst.Kind() != messages.DestinationTopic) {
		return fmt.Errorf("%w: replicas are a positive number, and only for a topic's messages that may leave the node", messages.ErrMalformed)
	}
	return nil
}

// number gives IDs after *last to the messages that have none.
func number(msgs []messages.EngineMessage, last *uint64) {
	for i := range msgs {
		if msgs[i].ID == 0 {
			*last++
			msgs[i].ID = *last
		}
	}
}

// multicast hands a topic's messages to PubSub, from whose log the local
// subscribers read them too. Unless it fails, the mail will be answered.
func (r *Router) multicast(mail engine.Mail, id identity.Topic, batch engine.Batch) error {
	r.mu.Lock()
	t, err := r.topicLocked(id)
	if err != nil {
		r.mu.Unlock()
		return err
	}
	number(batch.Messages, &t.lastID) // by topic, because consecutive IDs cost a run nothing
	known := t.known
	r.mu.Unlock()
	if batch.Advert != nil && batch.Advert != known {
		if known == nil || !bytes.Equal(known.Bytes(), batch.Advert.Bytes()) {
			if known, err = verified(batch.Advert, id); err != nil {
				return err
			}
			r.adopt(t, known)
		}
		batch.Advert = known
	}
	if batch.Messages[0].RPrefs.Scope == messages.ScopeLocal {
		t.published.Add(uint64(len(batch.Messages)))
		if feeds := r.feedsOf(t); len(feeds) > 0 {
			msgs, at := cloneMessages(batch.Messages), time.Now().UnixNano()
			for _, f := range feeds {
				f.deliverLocal(msgs, at)
			}
		}
		mail.Reply(engine.Receipt{})
		return nil
	}
	if batch.Messages, err = r.sealed(t, batch.Messages); err != nil {
		return err
	}
	err = r.pubsub.Engine().Post(r.ctx, engine.Mail{From: r.self.ID(), Body: batch, OnReply: func(answer any) {
		if receipt, ok := answer.(engine.Receipt); ok {
			if t.published.Add(uint64(signed(receipt))) == 0 && errors.Is(receipt.Err, messages.ErrLimit) {
				r.dropTopic(id) // or patterns would find its advert
			}
		}
		r.answer(mail, answer)
	}})
	if err != nil {
		return errClosed
	}
	return nil
}

// signed returns how many events a receipt names.
func signed(receipt engine.Receipt) (events int) {
	for _, slice := range receipt.Events {
		events += slice.Len()
	}
	return events
}

// cloneMessages copies what will outlive the answer, after which the sender may reuse its own.
func cloneMessages(msgs []messages.EngineMessage) []messages.EngineMessage {
	msgs = slices.Clone(msgs)
	for i := range msgs {
		msgs[i].Body, msgs[i].Sig = bytes.Clone(msgs[i].Body), bytes.Clone(msgs[i].Sig)
	}
	return msgs
}

// partly adds to err how much of a batch got through before it.
func partly(err error, sent int) error {
	if sent == 0 {
		return err
	}
	return fmt.Errorf("%w; the first %d messages of the batch were sent", err, sent)
}
