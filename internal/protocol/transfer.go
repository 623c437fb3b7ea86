package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/pace"
)

const (
	// A page is pageTime of the path, so that the asker soon hears that a slow one works. Up to
	// roomyPage it may take roomyPageTime, since each costs a path and an acknowledgement.
	pageTime        = 50 * millisecond
	minTransferPage = 1 << 10
	roomyPage       = 16 << 10
	roomyPageTime   = 2 * second
	maxTransferPage = 256 << 10

	// Past these bounds, or unused for transferIdle, the longest unused is forgotten. Its asker then starts another.
	maxTransfers     = 1024
	maxTransferBytes = 64 << 20
	transferIdle     = 60 * second
	// viewedBytes is about what a transfer holds for each publisher that was asked for.
	viewedBytes = 160
)

// A transfer queues for longer than a link does, or it would give way to any other traffic on its path.
// It waits in a lane of its own at each hop, so that holds up nothing else.
var transferLimits = pace.Limits{Queue: 500 * millisecond, Epoch: 60 * second, First: 8 << 10, Most: 12 << 20}

// transfer answers one Fetch with page after page, at the pace of the whole path.
type transfer struct {
	t  *topic
	id uint64
	// path leads back to the asker.
	path   []identity.Node
	usedAt int64

	view *view
	log  *journal.Log
	pos  uint64
	// ready are taken from the log and not yet sent, but for the first so many bytes.
	ready     []*wire.Entry
	readySent int

	window *pace.Window
	// The pages' offsets go from start, and have reached offset.
	start, offset uint64
}

// transfers are those under way, the longest unused first.
type transfers []*transfer

// serve takes a Fetch with Transfer, which came by the reverse of path.
func (all *transfers) serve(t *topic, fetch *wire.Fetch, path []identity.Node) {
	var x *transfer
	if i := slices.IndexFunc(*all, func(x *transfer) bool { return x.id == fetch.ID && x.t == t }); i >= 0 {
		x = (*all)[i]
		*all = slices.Delete(*all, i, i+1)
	}
	switch asks := len(fetch.Ranges) > 0; {
	case x == nil && !asks:
		return
	case x == nil, asks && fetch.Received.Bytes > x.offset: // the latter has had pages of one that was forgotten
		x = startTransfer(t, fetch, path)
	case asks: // it has heard nothing for a while, and this page shows it whether any were lost
		x.path = path
		x.pass(&wire.Page{More: true})
		fallthrough
	default:
		x.window.Acked(fetch.Received.Bytes-x.start, fetch.Received.Clock, t.n.now)
	}
	if x != nil && x.send() {
		x.usedAt, *all = t.n.now, append(*all, x)
		all.trim(t.n.now)
	}
}

func (all *transfers) trim(now int64) {
	held := 0
	for i, x := range slices.Backward(*all) {
		held += len(x.view.chain) * viewedBytes
		for _, entry := range x.ready {
			held += wire.Weight(entry)
		}
		if held > maxTransferBytes || len(*all)-i > maxTransfers || now-x.usedAt > transferIdle {
			*all = slices.Delete(*all, 0, i+1)
			return
		}
	}
}

// startTransfer returns nil if the Fetch needs none.
func startTransfer(t *topic, fetch *wire.Fetch, path []identity.Node) *transfer {
	x := &transfer{
		t: t, id: fetch.ID, path: path, view: t.viewOfFetch(fetch),
		window: pace.NewWindow(transferLimits), start: fetch.Received.Bytes, offset: fetch.Received.Bytes,
	}
	log, first := x.view.collectFirst(t.log, minTransferPage)
	if len(first.frames) == 0 {
		if !first.unread {
			x.pass(&wire.Page{Cut: first.cut})
		}
		return nil
	}
	x.log, x.pos, x.ready = log, first.next, first.entries()
	if run := x.ready[0].Run; fetch.Part.Length > 0 && fetch.Part.Length < len(run.Bytes()) && fetch.Part.Key == fragmentKey(x.ready[0]) {
		x.readySent = fetch.Part.Length
	}
	return x
}

func fragmentKey(entry *wire.Entry) wire.PartKey {
	id := entry.Run.Head().ID
	return wire.PartKey(id[:])
}

// send sends what the window allows, and reports whether the transfer goes on.
func (x *transfer) send() bool {
	for x.window.Open() {
		page := x.nextPage()
		if !x.pass(page) || !page.More {
			return false
		}
		x.window.Sent(page.Len(), x.t.n.now)
	}
	return true
}

func (x *transfer) pass(page *wire.Page) bool {
	page.Topic, page.ID, page.Offset = x.t.id, x.id, x.offset
	x.offset += uint64(page.Len())
	return x.t.n.pass(&wire.Routed{Path: x.path, Body: page}, 0) == nil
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
	if len(x.ready) == 0 && x.t.hasLog(x.log) && x.pos >= x.log.First {
		got := x.view.collect(x.log, x.pos, portion{bytes: size, largest: never})
		x.pos, x.ready = got.next, got.entries()
	}
	page.More = len(x.ready) > 0
	for used := 0; len(x.ready) > 0 && used < size; {
		entry := x.ready[0]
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
	entry := x.ready[0]
	run := entry.Run.Bytes()
	f := &wire.Fragment{Key: fragmentKey(entry), Size: len(run), Offset: x.readySent, Data: run[x.readySent:min(x.readySent+size, len(run))]}
	x.readySent += len(f.Data)
	if x.readySent == len(run) {
		f.Age, x.ready, x.readySent = entry.Age, x.ready[1:], 0
		if entry.Advert != nil {
			f.Advert = entry.Advert.Bytes()
		}
	}
	return f
}
