package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/tree"
	"github.com/hearsay/hearsay/messages"
)

// These methods take frames from a neighbour and give frames to it. Map.LinkUp adds a neighbour.

// LinkDown removes a neighbour, whose stream ended with err.
func (n *Node) LinkDown(peer identity.Node, err error) {
	if l := n.Map.Links.Get(peer); l != nil {
		n.Map.LinkDown(l, err)
		for _, t := range n.topics.all {
			t.tree.ForgetLink(l)
			t.replicas.ForgetLink(l)
		}
	}
}

// FillOutbox moves what is ready for peer to its outbox. The caller calls it when Output.Ready says so, and after each write.
func (n *Node) FillOutbox(peer identity.Node, out link.Outbox) {
	if l := n.Map.Links.Get(peer); l != nil && !l.Dropped {
		l.FillOutbox(out)
	}
}

// Receive takes a verified frame from a neighbour. A nil frame says that one is on its way, or waits
// for this node to read it. Its only error is a job, after which the caller gives it the frame again.
func (n *Node) Receive(peer identity.Node, frame wire.Frame) error {
	l := n.Map.Links.Get(peer)
	if l == nil || l.Dropped {
		return nil
	}
	l.Heard(frame)
	switch f := frame.(type) {
	case *wire.Entry:
		n.onEntry(l, f)
	case *wire.Arriving:
		toParent(n, l, f.Topic, (*tree.Parent).OnArriving, f)
	case *wire.Heads:
		toParent(n, l, f.Topic, (*tree.Parent).OnHeads, f)
	case *wire.Cut:
		toParent(n, l, f.Topic, (*tree.Parent).OnCut, f)
	case *wire.SubscribeAck:
		toParent(n, l, f.Topic, (*tree.Parent).OnAck, f)
	case *wire.Subscribe:
		n.onSubscribe(l, f)
	case *wire.Unsubscribe:
		if l.InOrder(f.ID) {
			if t := n.topics.byID[f.Topic]; t != nil {
				t.tree.Children.Remove(l)
			}
			l.Send(&wire.UnsubscribeAck{TopicRequest: f.TopicRequest, ID: f.ID})
		}
	case *wire.UnsubscribeAck:
		l.OnUnsubscribeAck(f)
	case *messages.Fork:
		if t := n.topics.byID[f.Run.Topic]; t != nil {
			t.forks.Record(f)
		}
	case *wire.Spacing:
		if t := n.topics.byID[f.Topic]; t != nil {
			t.tree.OnSpacing(l, f)
		}
	case *wire.Keep: // if it is refused, the publish fails at its deadline with the count that it reached
		if t, err := n.topics.forNeighbour(l, f.Topic); err == nil {
			t.tree.Keepers.Keep(l)
		}
	case *wire.Kept:
		if t := n.topics.byID[f.Topic]; t != nil {
			t.replicas.OnKept(l, f)
		}
	case *wire.Routed:
		return n.onRouted(f)
	case *wire.Refused:
		n.Invalid(peer, f.Err)
	default:
		n.Map.Adverts.Receive(l, frame)
	}
	return nil
}

// toParent gives a frame to a topic's subscription at a neighbour, if there is one.
func toParent[Frame any](n *Node, l *link.Link, id identity.Topic, take func(*tree.Parent, Frame), frame Frame) {
	if t := n.topics.byID[id]; t != nil {
		if p := t.tree.Parents.Get(l); p != nil {
			take(p, frame)
		}
	}
}

func (n *Node) onEntry(l *link.Link, e *wire.Entry) {
	var p *tree.Parent
	t := n.topics.byID[e.Run.Topic]
	if t != nil {
		p = t.tree.Parents.Get(l)
	}
	if p == nil {
		n.env.Refusals.Unasked++
		return
	}
	if p.Mode == wire.Feed {
		t.recovery.Survey.NoteRun(e.Run)
	}
	p.OnEntry(e)
}

func (n *Node) onSubscribe(l *link.Link, s *wire.Subscribe) {
	if !l.InOrder(s.ID) {
		return
	}
	t, err := n.topics.forNeighbour(l, s.Topic)
	if err != nil {
		l.Send(&wire.SubscribeAck{TopicRequest: s.TopicRequest, ID: s.ID, Refusal: err.Error()})
		return
	}
	t.tree.Children.Subscribe(l, s)
	t.recovery.Restore.NoteChild(s.Have)
}

// onRouted takes a frame whose path, as package wire has checked, leads here from its sender.
func (n *Node) onRouted(routed *wire.Routed) error {
	if at := slices.Index(routed.Path, n.env.Self); at < len(routed.Path)-1 {
		_ = n.Map.Links.Pass(routed, at) // it counts a failure
		return nil
	}
	// An answer retraces the path, so a false sender gets nothing sent to anybody else.
	back := slices.Clone(routed.Path)
	slices.Reverse(back)
	switch body := routed.Body.(type) {
	case *messages.P2PMessage:
		n.env.Notify(body)
	case *wire.ReceiptRequest:
		n.receipts.OnRequest(back, body)
	case *wire.Receipt:
		n.receipts.OnReceipt(body)
	case *wire.ValuesRequest:
		if t := n.topics.byID[body.Topic]; t != nil {
			t.values.Answer(body, back)
		} else if len(body.After) == 0 {
			n.Map.Links.SendAlong(back, &wire.ValuesPage{Topic: body.Topic, ID: body.ID})
		}
	case *wire.ValuesPage:
		if t := n.topics.byID[body.Topic]; t != nil {
			t.values.OnPage(routed.Path[0], body)
		}
	case *wire.QueueMail:
		t := n.topics.byID[body.Topic]
		isMember := t != nil && t.queues.OnMail(back, body)
		if !isMember && len(body.Note) > 0 {
			n.Map.Links.SendAlong(back, &wire.QueueMail{Topic: body.Topic, Queue: body.Queue})
		}
	case *wire.Fetch:
		var log *topiclog.Topic
		if t := n.topics.byID[body.Topic]; t != nil {
			log = t.Topic
		}
		n.fetches.Answer(log, body, back)
	case *wire.Page:
		if t := n.topics.byID[body.Topic]; t != nil && !t.values.OnProbeAnswer(routed.Path[0], body) {
			return t.recovery.OnPage(back, body)
		}
	}
	return nil
}

// Invalid counts a record that did not verify.
func (n *Node) Invalid(from identity.Node, err error) { n.env.Invalid(from, err) }

// Wasted counts the runs that were verified and then not taken.
func (n *Node) Wasted() uint64 {
	r := &n.env.Refusals
	return r.NotGranted + r.Replayed + r.Unordered + r.Unasked
}
