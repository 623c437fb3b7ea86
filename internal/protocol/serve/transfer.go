package serve

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/pace"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

const (
	// A page is pageTime of the path, so that the asker soon hears that a slow one works. Up to
	// roomyPage it may take roomyPageTime, since each costs a path and an acknowledgement.
	pageTime        = 50 * env.Millisecond
	minTransferPage = 1 << 10
	roomyPage       = 16 << 10
	roomyPageTime   = 2 * env.Second
	maxTransferPage = 256 << 10
	// MaxPageBytes is the most that a Fetch without Transfer can ask for.
	MaxPageBytes = 1 << 20
)

// A transfer queues for longer than a link does, or it would give way to any other traffic on its path.
// It waits in a lane of its own at each hop, so that holds up nothing else.
var transferLimits = pace.Limits{Queue: 500 * env.Millisecond, Epoch: 60 * env.Second, First: 8 << 10, Most: 12 << 20}

// transfer answers one Fetch with page after page, at the pace of the whole path, or with a single page if it asks for no more.
type transfer struct {
	topic *topiclog.Topic
	id    uint64
	// path leads back to the asker.
	path   []identity.Node
	usedAt int64
	// fetch is kept until the first runs have been found.
	fetch *wire.Fetch
	// read, unless nil, is what it waits for.
	read *job.Job

	view *View
	log  *journal.Log
	pos  uint64
	// ready are taken from the log and not yet sent, but for the first so many bytes.
	ready     []Item
	readySent int

	window *pace.Window
	// The pages' offsets go from start, and have reached offset.
	start, offset uint64
}

func newTransfer(t *topiclog.Topic, fetch *wire.Fetch, path []identity.Node) *transfer {
	return &transfer{
		topic: t, id: fetch.ID, path: path, fetch: fetch, view: viewOfFetch(t, fetch),
		window: pace.NewWindow(transferLimits), start: fetch.Received.Bytes, offset: fetch.Received.Bytes,
	}
}

// acknowledge takes a later Fetch with the same ID.
func (x *transfer) acknowledge(fetch *wire.Fetch, path []identity.Node) {
	if len(fetch.Ranges) > 0 { // it has heard nothing for a while, and this page shows it whether any were lost
		x.path = path
		x.send(&wire.Page{More: true})
	}
	x.window.Acked(fetch.Received.Bytes-x.start, fetch.Received.Clock, x.topic.Env.Now)
}

// advance sends what the window allows, and reports whether the transfer goes on.
func (x *transfer) advance() bool {
	x.read = nil
	if x.fetch != nil && !x.begin() {
		return x.read != nil
	}
	for x.window.Open() {
		page := x.nextPage()
		if x.read != nil {
			break
		}
		if !x.send(page) || !page.More {
			return false
		}
		x.window.Sent(page.Len(), x.topic.Env.Now)
	}
	return true
}

// begin finds the first runs, and reports whether pages are to follow.
func (x *transfer) begin() bool {
	fetch, size := x.fetch, minTransferPage
	if x.topic.Removed {
		return false
	}
	if !fetch.Transfer {
		size = min(max(fetch.MaxBytes, 1), MaxPageBytes)
	}
	log, first := x.view.collectFirst(x.topic.Log, size)
	x.log, x.pos, x.ready = log, first.Next, first.Items
	switch {
	case len(x.ready) == 0:
		x.read = first.Read
		if first.Read == nil && !first.Unread { // while the events cannot be read, any answer would let the asker give them up
			x.send(&wire.Page{Cut: first.Cut})
		}
		return false
	case !fetch.Transfer:
		page := &wire.Page{}
		for _, item := range x.ready {
			page.Entries = append(page.Entries, item.entry())
		}
		x.send(page)
		return false
	case fetch.Part.Key == x.ready[0].key && fetch.Part.Length < len(x.ready[0].entry().Run.Bytes()):
		x.readySent = fetch.Part.Length
	}
	x.fetch = nil
	return true
}

// entry is for what a transfer has collected, which is only runs.
func (item Item) entry() *wire.Entry { return item.Frame.(*wire.Entry) }

func (x *transfer) send(page *wire.Page) bool {
	page.Topic, page.ID, page.Offset = x.topic.ID, x.id, x.offset
	x.offset += uint64(page.Len())
	return x.topic.Map.Links.SendAlong(x.path, page)
}

func (x *transfer) pageBytes() int {
	if x.window.Rate() == 0 {
		return min(max(int(x.offset-x.start), minTransferPage), roomyPage)
	}
	return min(max(x.window.Carries(pageTime), min(x.window.Carries(roomyPageTime), roomyPage), minTransferPage), maxTransferPage)
}

// nextPage returns an empty page at whatever ends this stretch of the log. The asker then asks what comes next.
func (x *transfer) nextPage() *wire.Page {
	page, size := &wire.Page{}, x.pageBytes()
	x.window.SetSpare(size * (len(x.path) - 1)) // each hop takes a whole page before it passes it on
	if len(x.ready) == 0 && !x.topic.Removed && x.topic.Fills.LogByID(x.log.ID) == x.log && x.pos >= x.log.First {
		got := x.view.Collect(x.log, x.pos, size, env.Never)
		x.pos, x.ready = got.Next, got.Items
		if len(x.ready) == 0 {
			x.read = got.Read
		}
	}
	page.More = len(x.ready) > 0
	for used := 0; len(x.ready) > 0 && used < size; {
		entry := x.ready[0].entry()
		run := entry.Run.Bytes()
		if x.readySent > 0 || used+len(run) > 2*size {
			page.Fragment = x.nextFragment(size - used)
			break
		}
		page.Entries, x.ready, used = append(page.Entries, entry), x.ready[1:], used+len(run)
	}
	return page
}

func (x *transfer) nextFragment(size int) *wire.Fragment {
	entry := x.ready[0].entry()
	run := entry.Run.Bytes()
	f := &wire.Fragment{Key: x.ready[0].key, Size: len(run), Offset: x.readySent, Data: run[x.readySent:min(x.readySent+size, len(run))]}
	x.readySent += len(f.Data)
	if x.readySent == len(run) {
		f.Age, x.ready, x.readySent = entry.Age, x.ready[1:], 0
		if entry.Advert != nil {
			f.Advert = entry.Advert.Bytes()
		}
	}
	return f
}
