package protocol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// A relay with no room for a topic cuts its tree. The nodes on the far side go on asking, and tell their readers meanwhile.

// refusalFor says which node on the tree has no room for the topic, if one has that is not beyond child. That may be nil.
func (t *topic) refusalFor(child *link) string {
	for _, p := range t.parents {
		if p.link == child || p.mode != wire.Feed || p.refusal == "" && p.refusedBeyond == "" || !slices.Contains(t.branch.Tree, p.link.peer) {
			continue
		}
		if cause, full := strings.CutPrefix(p.refusal, messages.ErrLimit.Error()+": "); full {
			text := t.n.roster.Name(p.link.peer) + " does not relay the topic: " + cause
			return strings.ToValidUTF8(text[:min(len(text), wire.MaxRefusal)], "")
		}
		if p.refusedBeyond != "" {
			return p.refusedBeyond
		}
	}
	return ""
}

// noteRefusal has readers and children told when a refusal starts or ends.
func (t *topic) noteRefusal() {
	refused := t.refusalFor(nil)
	if refused == t.refused {
		return
	}
	t.refused = refused
	t.heard.version++
	t.tellRefusal()
	if refused != "" {
		t.n.limits.Note(limits.RefusedTopics, refused)
	}
}

func (t *topic) tellRefusal() {
	notice := limits.TopicRefused{Topic: t.id}
	if t.refused != "" {
		notice.Err = fmt.Errorf("%w: %s (this node keeps asking, and the events follow once there is room)", messages.ErrLimit, t.refused)
	}
	t.n.notify(notice)
}
