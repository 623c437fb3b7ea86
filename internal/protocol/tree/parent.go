package tree

import (
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/causal"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/repair"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// maxRetry is the longest wait before a parent is asked again.
const maxRetry = 2 * env.Second

// Parent is this node's subscription to a topic at one neighbour.
type Parent struct {
	repair.Watch
	tree *Tree
	// id is that of the latest Subscribe. Until it is acked, what arrives may answer an earlier one.
	id    uint64
	acked bool
	// announced says that TopicSubscribed has been raised.
	announced bool
	// refusal is its answer to the latest Subscribe that it answered, and refusedBeyond what it says of the nodes beyond it.
	refusal, refusedBeyond string
	// retryAt is 0 unless a new Subscribe is due.
	retryAt, backoff int64
	// sum is that of its log, as its heads have described it, or 0 until they have.
	sum uint64
	// ranAt is when the log last took a run from it.
	ranAt int64
	// stuck says that the log could not take its last run, and wantsPast that an Optional cut was declined.
	stuck, wantsPast bool
	// paused says that it only sends heads, until this node's children have caught up or its log has room.
	paused bool
	// newCut has yet to be answered. After that, cut is what the parent waits for this node to get past.
	newCut, cut *topiclog.Goal
}

func (p *Parent) subscribe() {
	t := p.tree.topic
	p.id, p.acked, p.retryAt, p.newCut, p.cut, p.FedAt = p.Link.NextID(), false, 0, nil, nil, t.Env.Now
	s := &wire.Subscribe{TopicRequest: messages.TopicRequest{Topic: t.ID}, To: p.Link.Peer, ID: p.id, Mode: p.Mode}
	if p.Mode != wire.Watch {
		s.Horizon, s.Forgotten, s.Stuck = t.Log.Horizon, t.Log.Forgotten, p.stuck
		for _, c := range t.Log.Chains {
			ref := c.Top.Ref()
			ref.Publisher = c.Publisher // an empty mark names nobody
			s.Have = append(s.Have, ref)
		}
		if since := p.tree.skips.neededFrom(p.Link); since > 0 && !p.wantsPast {
			s.Recent = new(time.Duration(t.Env.Now - since))
		}
	}
	p.Link.Send(s)
}

// Retry asks the parent again from where the log now stands: at once the first time, then ever more slowly.
func (p *Parent) Retry() {
	if p.retryAt == 0 {
		p.retryAt = p.tree.topic.Env.Now + p.backoff
		p.backoff = min(max(2*p.backoff, 50*env.Millisecond), maxRetry)
		p.tree.topic.Replan()
	}
}

// WaitsForUs reports whether it sends no runs because of this node.
func (p *Parent) WaitsForUs() bool { return p.newCut != nil || p.cut != nil || p.paused }

func (p *Parent) leave() {
	p.Link.Unsubscribe(p.tree.topic.ID, p.announced)
	p.tree.Parents.remove(p)
}

// OnAck takes the answer to a Subscribe.
func (p *Parent) OnAck(ack *wire.SubscribeAck) {
	t := p.tree.topic
	if ack.ID != p.id {
		return
	}
	p.Prodded, p.acked, p.refusal = false, ack.Refusal == "", ack.Refusal
	if !p.acked {
		if p.backoff < maxRetry {
			t.Env.Log.Debug("a peer refused a subscription", "peer", p.Link.Peer, "topic", t.ID, "reason", ack.Refusal)
		}
		p.backoff = maxRetry
		p.Retry()
	}
	t.Replan()
}

// OnEntry offers a verified run to the log, through the gate. If the log cannot take it yet, the parent is asked to send it again.
func (p *Parent) OnEntry(e *wire.Entry) {
	p.EndPreview()
	p.tree.Repairs.NoteRun(&p.Watch, e.Run.Publisher())
	if f := p.tree.Children.get(p.Link); f != nil {
		f.view.NoteHas(e.Run.Head().Ref) // so that it is not sent back
	}
	verdict := p.tree.gate.Accept(p.tree.topic.Log, e, p.Link.Peer)
	switch {
	case verdict == causal.Taken:
		t := p.tree.topic
		p.backoff, p.stuck, p.ranAt = 0, false, t.Env.Now
		p.tree.Repairs.NoteSeen(e.Run.Seen)
		if interval := p.tree.lateness.Take(e.Run, &p.Link.Waits, &t.Env.Load, t.Env.Now); interval > 0 {
			p.tree.askForSpacing(interval, nil)
		}
	case verdict != causal.Discarded && p.acked:
		p.stuck = true
		p.Retry()
	}
}

// OnHeads takes what the parent says it holds, and has heard of.
func (p *Parent) OnHeads(heads *wire.Heads) {
	p.sum = heads.Sum
	p.tree.heard.NoteHeads(heads, p.Link.Peer)
	if p.refusedBeyond != heads.Refusal {
		p.refusedBeyond = heads.Refusal
		p.tree.topic.Replan()
	}
	if f := p.tree.Children.get(p.Link); f != nil {
		for _, ref := range heads.Heads {
			f.view.NoteHas(ref)
		}
	}
	p.tree.Repairs.NoteHeads(&p.Watch, heads.Heads)
}

// OnCut takes the parent's word that it cannot, or would rather not, send some events.
func (p *Parent) OnCut(cut *wire.Cut) {
	if cut.ID == p.id {
		p.newCut = p.tree.heard.NoteCut(cut)
		p.answerCut()
	}
}

// answerCut skips the events of a new cut if nobody here needs them. Otherwise it declines one that is optional, and leaves any other to recovery.
func (p *Parent) answerCut() {
	t, g := p.tree.topic, p.newCut
	if g == nil {
		return
	}
	var skipped bool
	var err error
	if since := p.tree.skips.neededFrom(p.Link); g.Cause != wire.Optional || since > 0 && g.Born < since {
		skipped, err = p.tree.skips.skip(g)
	}
	if t.StartRead(err) {
		return
	}
	p.newCut = nil
	switch {
	case skipped:
		p.subscribe()
	case g.Cause == wire.Optional:
		p.wantsPast = true
		p.Retry()
	default:
		p.cut = g
		t.Touch()
	}
}
