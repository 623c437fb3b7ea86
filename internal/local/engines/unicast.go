package engines

import (
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/requests"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// Unicast carries messages that are addressed to an engine or a node, here or elsewhere.
type Unicast struct {
	env      *shared.Env
	engines  *Registry
	requests *requests.Table
	ids      *shared.IDs
	seq      uint64 // of the last P2PMessage sent
	replays  replayGuard
}

// NewUnicast returns a Unicast for these engines.
func NewUnicast(env *shared.Env, engines *Registry, waiting *requests.Table) *Unicast {
	return &Unicast{env: env, engines: engines, requests: waiting, ids: shared.NewIDs()}
}

// Send delivers messages for an engine or a node. Only the goroutine of the Router's mailbox may call it.
func (u *Unicast) Send(msgs []messages.EngineMessage) error {
	u.ids.Assign(msgs)
	dst := msgs[0].Dst
	if id, _ := dst.Engine(); id == u.env.Self.ID() || u.engines.get(id) != nil {
		return u.handOver(u.env.Node(), shared.Clone(msgs))
	}
	if msgs[0].RPrefs.Scope == messages.ScopeLocal {
		u.env.Refusals.Unroutable.Add(uint64(len(msgs)))
		return fmt.Errorf("%w to %s: it is not on this node and the scope is Local; use scope Any", messages.ErrNoRoute, dst)
	}
	node, epoch, err := u.locate(dst)
	if err != nil {
		u.env.Refusals.Unroutable.Add(uint64(len(msgs)))
		return err
	}
	for i := range msgs {
		// Following the clock keeps Seq rising across a restart.
		u.seq = max(u.seq+1, uint64(time.Now().UnixNano()))
		wrapped := &messages.P2PMessage{Dst: node, Message: shared.Clone(msgs[i : i+1])[0], Seq: u.seq, Epoch: epoch}
		if err := wrapped.Sign(u.env.Self.Key()); err != nil {
			return partly(err, i)
		}
		if err := u.env.PubSub.Forward(wrapped); err != nil {
			return partly(err, i)
		}
	}
	return nil
}

// locate finds another node. A Router has no EngineAdvert, since its identity is its node's.
func (u *Unicast) locate(dst messages.DestinationIdentity) (identity.Node, uint64, error) {
	node, epoch, err := u.env.PubSub.Locate(dst)
	if id, ok := dst.Engine(); ok && err != nil {
		if node, epoch, err := u.env.PubSub.Locate(messages.ToNode(identity.Node(id))); err == nil {
			return node, epoch, nil
		}
	}
	if err == nil && node == u.env.Node() {
		err = fmt.Errorf("%w to %s: it has left this node", messages.ErrNoRoute, dst)
	}
	return node, epoch, err
}

// Verify returns what the signed bytes of a message say. Any local engine can post one, so nothing else is believed.
func (u *Unicast) Verify(posted *messages.P2PMessage) (*messages.P2PMessage, error) {
	if posted == nil || posted.Bytes() == nil {
		u.env.Refusals.Invalid.Add(1)
		return nil, fmt.Errorf("%w: the P2PMessage is not signed", messages.ErrBadSignature)
	}
	m, err := messages.ParseP2PMessage(posted.Bytes())
	if err == nil && m.Sig != posted.Sig {
		err = fmt.Errorf("%w on a P2PMessage", messages.ErrBadSignature)
	}
	if err != nil {
		u.env.Refusals.Invalid.Add(1)
	}
	return m, err
}

// Receive unwraps a verified message from another node.
func (u *Unicast) Receive(m *messages.P2PMessage) error {
	if m.Dst != u.env.Node() || m.Message.Dst.Kind() == messages.DestinationTopic {
		u.env.Refusals.Unroutable.Add(1)
		return fmt.Errorf("%w: the P2PMessage is not for this node or an engine on it", messages.ErrNoRoute)
	}
	_, epoch, err := u.env.PubSub.Locate(messages.ToNode(u.env.Node()))
	if err != nil {
		return err
	}
	now := time.Now()
	isNew := m.Epoch == epoch && u.replays.record(m.Src, m.Seq, now)
	if !isNew {
		u.env.Refusals.Replayed.Add(1)
		return fmt.Errorf("%w: the P2PMessage has come before, or is too old to tell", messages.ErrMalformed)
	}
	if m.Message.Expired(now) {
		u.env.Refusals.Expired.Add(1)
		return fmt.Errorf("%w on its way", messages.ErrExpired)
	}
	return u.handOver(m.Src, []messages.EngineMessage{m.Message})
}

// handOver gives messages to the local engine or the node that they are addressed to.
func (u *Unicast) handOver(from identity.Node, msgs []messages.EngineMessage) error {
	dst := msgs[0].Dst
	id, _ := dst.Engine() // for a node, that is its Router
	msgs = u.requests.TakeReplies(from, msgs)
	if len(msgs) == 0 {
		return nil
	}
	var engines []*localEngine
	if id == u.env.Self.ID() {
		engines = u.engines.with(func(o Options) bool { return o.NodeMessages })
	} else if e := u.engines.get(id); e != nil {
		engines = append(engines, e)
	}
	if len(engines) == 0 {
		u.env.Refusals.Unroutable.Add(uint64(len(msgs)))
		return fmt.Errorf("%w to %s: no engine here takes its messages", messages.ErrNoRoute, dst)
	}
	var err error
	for _, e := range engines {
		err = errors.Join(err, u.engines.offer(e, msgs))
	}
	return err
}

// partly adds to err how much of a batch got through before it.
func partly(err error, sent int) error {
	if sent == 0 {
		return err
	}
	return fmt.Errorf("%w; the first %d messages of the batch were sent", err, sent)
}
