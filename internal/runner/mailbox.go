package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// handle takes one piece of mail and all that is waiting behind it, so that publishes which queued up share a run.
func (p *PubSub) handle(first engine.Mail) {
	mails := []engine.Mail{first}
	for range p.engine.Pending() {
		mail, err := p.engine.Receive(context.Background())
		if err != nil {
			break
		}
		mails = append(mails, mail)
	}
	room := p.room()
	var refusals []func()
	p.do(func() {
		p.node.SetRoom(room)
		for _, mail := range mails {
			if answer := p.dispatch(mail); answer != nil {
				refusals = append(refusals, func() { mail.Reply(answer) })
			}
		}
	})
	for _, reply := range refusals {
		reply()
	}
}

// dispatch returns the answer to mail, or nil if the state machine gives it later.
func (p *PubSub) dispatch(mail engine.Mail) any {
	receipt := func(r engine.Receipt) { mail.Reply(r) }
	respond := func(err error) { mail.Reply(messages.TopicResponse{Err: err}) }
	switch body := mail.Body.(type) {
	case engine.Batch:
		p.node.Publish(body, receipt)
	case messages.EngineMessage:
		p.node.Publish(engine.Batch{Messages: []messages.EngineMessage{body}}, receipt)
	case messages.SubscribeRequest:
		return messages.TopicResponse{Err: p.node.Follow(body.Topic, true)}
	case messages.UnsubscribeRequest:
		return messages.TopicResponse{Err: p.node.Follow(body.Topic, false)}
	case messages.StartAdvertRequest:
		advert, err := wire.AsSigned(body.Advert)
		if err = cmp.Or(err, wire.CheckScope(body.Scope)); err == nil {
			if body.Scope == messages.ScopeLocal {
				return messages.TopicResponse{Err: checkLocalAdvert(body.Topic, advert)}
			}
			err = p.node.StartAdvert(body.Topic, advert, respond)
		}
		if err != nil {
			return messages.TopicResponse{Err: err}
		}
	case messages.StopAdvertRequest:
		p.node.StopAdvert(body.Topic, respond)
	default:
		return fmt.Errorf("%w: PubSub takes no %T; send it to the Router", errors.ErrUnsupported, body)
	}
	return nil
}

// checkLocalAdvert is all that a StartAdvertRequest of Local scope needs. Its advert
// must stay out of the table, since neighbours are offered whatever that holds.
func checkLocalAdvert(topic identity.Topic, advert *messages.TopicAdvert) error {
	switch {
	case advert == nil:
	case advert.Topic != topic:
		return fmt.Errorf("%w: the advert is for %s and not %s", messages.ErrMalformed, advert.Topic, topic)
	case advert.State != messages.AdvertActive:
		return fmt.Errorf("%w: an advert that withdraws, revokes or deletes has no effect unless it is spread; use ScopeAny", messages.ErrMalformed)
	}
	return nil
}
