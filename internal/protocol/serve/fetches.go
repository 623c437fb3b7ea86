package serve

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

const (
	// Past these bounds, or unused for transferIdle, the longest unused transfer is forgotten. Its asker then starts another.
	maxTransfers     = 1024
	maxTransferBytes = 64 << 20
	transferIdle     = 60 * env.Second
	// viewedBytes is about what a transfer holds for each publisher that was asked for.
	viewedBytes = 160
)

// Fetches answers the Fetch frames of other nodes, on all topics.
type Fetches struct {
	Env   *env.Env
	Links *link.Table

	// transfers are those under way, the longest unused first. Loading says that some wait for a read.
	transfers []*transfer
	loading   bool
}

// Answer takes a Fetch, which came by the reverse of path. The topic is nil if the node does not have it.
func (fs *Fetches) Answer(t *topiclog.Topic, fetch *wire.Fetch, path []identity.Node) {
	switch {
	case !fs.Links.RoomToRoute(fs.Links.Get(path[1])): // it is asked again
		return
	case t == nil:
		fs.Links.SendAlong(path, &wire.Page{Topic: fetch.Topic, ID: fetch.ID, Offset: fetch.Received.Bytes})
		return
	case fetch.Probe:
		fs.Links.SendAlong(path, answerProbe(t, fetch))
		return
	}
	var x *transfer
	if i := slices.IndexFunc(fs.transfers, func(x *transfer) bool { return x.id == fetch.ID && x.topic == t }); i >= 0 {
		x = fs.transfers[i]
		fs.transfers = slices.Delete(fs.transfers, i, i+1)
	}
	asks := len(fetch.Ranges) > 0
	switch {
	case !fetch.Transfer, asks && (x == nil || fetch.Received.Bytes > x.offset): // the last has had pages of one that was forgotten
		x = newTransfer(t, fetch, path)
	case x == nil:
		return
	default:
		x.acknowledge(fetch, path)
	}
	if x.advance() {
		x.usedAt, fs.transfers, fs.loading = fs.Env.Now, append(fs.transfers, x), fs.loading || x.loading
		fs.Trim()
	}
}

// answerProbe says how far the log goes, if the asker lacks any of that.
func answerProbe(t *topiclog.Topic, fetch *wire.Fetch) *wire.Page {
	marks := topiclog.MarksOf(t.Log, topiclog.Synced)
	cut := viewOfFetch(t, fetch).Cut(t.Log, wire.Skipped, t.Env.Now, marks)
	if cut != nil && !fetch.Open { // it asked about some publishers, whose events depend on the others'
		cut = ViewOfSubscribe(t, &wire.Subscribe{}).Cut(t.Log, wire.Skipped, t.Env.Now, marks)
	}
	return &wire.Page{Topic: fetch.Topic, ID: fetch.ID, Cut: cut}
}

// Resume goes on with the transfers whose reads have finished.
func (fs *Fetches) Resume() {
	if !fs.loading {
		return
	}
	fs.loading = false
	fs.transfers = slices.DeleteFunc(fs.transfers, func(x *transfer) bool {
		over := x.loading && !x.topic.Loading() && !x.advance()
		fs.loading = fs.loading || !over && x.loading
		return over
	})
}

// Trim forgets the transfers that are idle, or past the bounds.
func (fs *Fetches) Trim() {
	held := 0
	for i, x := range slices.Backward(fs.transfers) {
		held += len(x.view.chain) * viewedBytes
		for _, item := range x.ready {
			held += wire.Weight(item.Frame)
		}
		if held > maxTransferBytes || len(fs.transfers)-i > maxTransfers || fs.Env.Now-x.usedAt > transferIdle {
			fs.transfers = slices.Delete(fs.transfers, 0, i+1)
			return
		}
	}
}
