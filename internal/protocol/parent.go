package protocol

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// maxRetry is the longest wait before a parent is asked again.
const maxRetry = 2 * second

// parent is this node's subscription to a topic at one neighbour.
type parent struct {
	t    *topic
	link *link
	mode wire.SubscribeMode
	// id is that of the latest Subscribe. Until it is acked, what arrives may answer an earlier one.
	id    uint64
	acked bool
	// announced says that TopicSubscribed has been raised.
	announced bool
	// refusal is its answer to the latest Subscribe that it answered, and refusedBeyond what it says of the nodes beyond it.
	refusal, refusedBeyond string

	retryAt, backoff int64 // retryAt is 0 unless a new Subscribe is due
	stuck            bool
	wantsPast        bool // an Optional cut was declined
	// paused says that it only sends heads, until this node's children have caught up.
	paused bool
	// cut is what the parent waits for this node to get past.
	cut *goal

	fedAt int64 // when it last sent a run
	watch
}

func (n *Node) parentOf(l *link, id identity.Topic) *parent {
	if t := n.byTopic[id]; t != nil {
		return t.parent(l)
	}
	return nil
}

func (t *topic) parent(l *link) *parent {
	for _, p := range t.parents {
		if p.link == l {
			return p
		}
	}
	return nil
}

func (t *topic) subscribeAt(l *link, mode wire.SubscribeMode, follows bool) {
	p := t.parent(l)
	if p == nil {
		p = &parent{t: t, link: l}
		t.parents = append(t.parents, p)
	}
	if p.id == 0 || p.mode != mode || p.retryAt != 0 && t.planWhen(p.retryAt) {
		p.mode = mode
		p.subscribe()
	}
	if follows && p.acked && mode == wire.Feed && !p.announced {
		p.announced = true
		t.n.notify(messages.TopicSubscribed{TopicRequest: messages.TopicRequest{Topic: t.id}, Peer: l.peer})
	}
}

func (p *parent) subscribe() {
	t := p.t
	p.id, p.acked, p.retryAt, p.cut, p.fedAt = p.link.nextID(), false, 0, nil, t.n.now
	s := &wire.Subscribe{TopicRequest: messages.TopicRequest{Topic: t.id}, To: p.link.peer, ID: p.id, Mode: p.mode}
	if p.mode != wire.Watch {
		s.Horizon, s.Forgotten, s.Stuck = t.log.Horizon, t.log.Forgotten, p.stuck
		for _, c := range t.log.Chains {
			s.Have = append(s.Have, c.Top.Ref())
			s.Have[len(s.Have)-1].Publisher = c.Publisher // an empty mark names nobody
		}
		if since, ok := p.offerableSince(); ok && !p.wantsPast {
			s.Recent = new(time.Duration(t.n.now - since))
		}
	}
	p.link.send(s)
}

// retry asks the parent again from where the log now stands: at once the first time, then ever more slowly.
func (p *parent) retry() {
	if p.retryAt == 0 {
		p.retryAt = p.t.n.now + p.backoff
		p.backoff = min(max(2*p.backoff, 50*millisecond), maxRetry)
		p.t.replan()
	}
}

func (p *parent) leave() {
	id := p.link.nextID()
	if p.announced && len(p.link.leaving) < wire.MaxTopics {
		p.link.leaving[p.t.id] = id
	}
	p.link.send(&wire.Unsubscribe{TopicRequest: messages.TopicRequest{Topic: p.t.id}, To: p.link.peer, ID: id})
	p.remove()
}

func (p *parent) remove() {
	p.endArriving()
	p.t.parents = slices.DeleteFunc(p.t.parents, func(other *parent) bool { return other == p })
}

func (p *parent) onAck(refusal string) {
	p.prodded, p.acked, p.refusal = false, refusal == "", refusal
	if !p.acked {
		if p.backoff < maxRetry {
			p.t.n.cfg.Log.Debug("a peer refused a subscription", "peer", p.link.peer, "topic", p.t.id, "reason", refusal)
		}
		p.backoff = maxRetry
		p.retry()
	}
	p.t.replan()
}

func (p *parent) onEntry(e *wire.Entry) {
	t := p.t
	p.endArriving()
	p.fedAt = t.n.now
	if p.prodded { // it had not stopped, and each asking makes it repeat what is on its way
		p.prodded = false
		t.growCautious()
	}
	if f := t.child(p.link); f != nil {
		f.view.raise(e.Run.Head().Ref) // so that it is not sent back
	}
	if p.mode == wire.Feed {
		t.treeCaughtUp(e.Run.Publisher())
		t.yieldSurvey(e.Run)
	}
	switch verdict := t.accept(t.log, e, p.link.peer); {
	case verdict == taken:
		p.backoff, p.stuck = 0, false
		t.heedSeen(e.Run.Seen)
	case verdict == unfit && p.acked:
		p.stuck = true
		p.retry()
	}
}

func (p *parent) onCut(cut *wire.Cut) {
	t := p.t
	g := t.goalOf(cut)
	since, ok := p.offerableSince()
	switch {
	case (cut.Cause != wire.Optional || ok && g.born < since) && t.skip(g):
		p.subscribe()
	case cut.Cause == wire.Optional:
		p.wantsPast = true
		p.retry()
	default:
		p.cut = g
		t.touch()
	}
}
