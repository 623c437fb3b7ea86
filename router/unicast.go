package router

import (
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// unicast delivers messages for an engine or a node, here or elsewhere.
func (r *Router) unicast(msgs []messages.EngineMessage) error {
	number(msgs, &r.unicastID)
	dst := msgs[0].Dst
	if id, _ := dst.Engine(); id == r.self.ID() || r.localEngine(id) != nil {
		return r.handOver(r.node(), cloneMessages(msgs))
	}
	if msgs[0].RPrefs.Scope == messages.ScopeLocal {
		r.refusals.unroutable.Add(uint64(len(msgs)))
		return fmt.Errorf("%w to %s: it is not on this node and the scope is Local; use scope Any", messages.ErrNoRoute, dst)
	}
	node, epoch, err := r.locate(dst)
	if err != nil {
		r.refusals.unroutable.Add(uint64(len(msgs)))
		return err
	}
	for i := range msgs {
		// Following the clock keeps Seq rising across a restart.
		r.p2pSeq = max(r.p2pSeq+1, uint64(time.Now().UnixNano()))
		wrapped := &messages.P2PMessage{Dst: node, Message: cloneMessages(msgs[i : i+1])[0], Seq: r.p2pSeq, Epoch: epoch}
		if err := wrapped.Sign(r.self.Key()); err != nil {
			return partly(err, i)
		}
		if err := r.pubsub.Forward(wrapped); err != nil {
			return partly(err, i)
		}
	}
	return nil
}

// locate finds another node. A Router has no EngineAdvert, since its identity is its node's.
func (r *Router) locate(dst messages.DestinationIdentity) (identity.Node, uint64, error) {
	node, epoch, err := r.pubsub.Locate(dst)
	if id, ok := dst.Engine(); ok && err != nil {
		if node, epoch, err := r.pubsub.Locate(messages.ToNode(identity.Node(id))); err == nil {
			return node, epoch, nil
		}
	}
	if err == nil && node == r.node() {
		err = fmt.Errorf("%w to %s: it has left this node", messages.ErrNoRoute, dst)
	}
	return node, epoch, err
}

// receive unwraps a message from another node.
func (r *Router) receive(posted *messages.P2PMessage) error {
	// Any local engine can post one, so only the signed bytes are believed.
	if posted == nil || posted.Bytes() == nil {
		r.refusals.invalid.Add(1)
		return fmt.Errorf("%w: the P2PMessage is not signed", messages.ErrBadSignature)
	}
	m, err := messages.ParseP2PMessage(posted.Bytes())
	if err == nil && m.Sig != posted.Sig {
		err = fmt.Errorf("%w on a P2PMessage", messages.ErrBadSignature)
	}
	if err != nil {
		r.refusals.invalid.Add(1)
		return err
	}
	if m.Dst != r.node() || m.Message.Dst.Kind() == messages.DestinationTopic {
		r.refusals.unroutable.Add(1)
		return fmt.Errorf("%w: the P2PMessage is not for this node or an engine on it", messages.ErrNoRoute)
	}
	_, epoch, err := r.pubsub.Locate(messages.ToNode(r.node()))
	if err != nil {
		return err
	}
	now := time.Now()
	if m.Epoch != epoch || !r.replays.fresh(m.Src, m.Seq, now) {
		r.refusals.replayed.Add(1)
		return fmt.Errorf("%w: the P2PMessage has come before, or is too old to tell", messages.ErrMalformed)
	}
	if m.Message.Expired(now) {
		r.refusals.expired.Add(1)
		return fmt.Errorf("%w on its way", messages.ErrExpired)
	}
	return r.handOver(m.Src, []messages.EngineMessage{m.Message})
}

// handOver gives messages to the local engine or the node that they are addressed to.
func (r *Router) handOver(from identity.Node, msgs []messages.EngineMessage) error {
	dst := msgs[0].Dst
	id, _ := dst.Engine() // for a node, that is its Router
	if msgs = r.takeReplies(from, msgs); len(msgs) == 0 {
		return nil
	}
	var engines []*localEngine
	if id == r.self.ID() {
		engines = r.enginesWith(func(o EngineOptions) bool { return o.NodeMessages })
	} else if e := r.localEngine(id); e != nil {
		engines = append(engines, e)
	}
	if len(engines) == 0 {
		r.refusals.unroutable.Add(uint64(len(msgs)))
		return fmt.Errorf("%w to %s: no engine here takes its messages", messages.ErrNoRoute, dst)
	}
	var err error
	for _, e := range engines {
		err = errors.Join(err, r.offer(e, msgs))
	}
	return err
}
