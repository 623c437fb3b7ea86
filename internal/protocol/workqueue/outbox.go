package workqueue

import (
	"maps"
	"slices"

	"github.com/hearsay/hearsay/internal/format/work"
)

// outbox is the news that one member has yet to acknowledge. Every note carries as much of it as fits.
type outbox struct {
	// sent has been in each note since the one numbered sentIn. Newer is the rest.
	sent, newer news
	sentIn      uint64
}

// news is jobs that are done, and jobs whose tries have changed.
type news struct{ done, tried work.Set }

func (n news) isEmpty() bool { return len(n.done)+len(n.tried) == 0 }

// newOutbox starts with all that there is to know.
func newOutbox(p *progress, withClaims bool) outbox {
	o := outbox{newer: news{maps.Clone(p.done.Set), work.Set{}}}
	if withClaims {
		o.newer.done.AddAll(p.claims.done.Set)
	}
	for _, job := range slices.SortedFunc(maps.Keys(p.tries), work.Compare) {
		if withClaims || !p.claims.tried.Has(job) {
			o.newer.tried[job.Publisher] = extend(o.newer.tried[job.Publisher], job.Seq)
		}
	}
	return o
}

func (o *outbox) addDone(jobs work.Set) { o.newer.done.AddAll(jobs) }

func (o *outbox) addTries(job work.Ref) { o.newer.tried.Add(job.Publisher, job.Range()) }

func (o *outbox) isEmpty() bool { return o.sent.isEmpty() && o.newer.isEmpty() }

// cutPage takes out as much as half a note holds.
func (n news) cutPage() news {
	page, room := news{n.done.Cut(work.MaxNews / 2), work.Set{}}, uint64(work.MaxNews/2)
	for _, publisher := range n.tried.Publishers() {
		for _, r := range n.tried[publisher] {
			if room == 0 {
				break
			}
			r.Last = min(r.Last, r.First+room-1)
			page.tried[publisher], room = append(page.tried[publisher], r), room-r.Len()
		}
		n.tried.Remove(publisher, page.tried[publisher])
	}
	return page
}

// fill gives a note, which has its number, the news.
func (o *outbox) fill(note *work.Note, p *progress) {
	if o.isEmpty() {
		return
	}
	if o.sent.isEmpty() {
		o.sent, o.sentIn = o.newer.cutPage(), note.Number
	}
	rest := news{maps.Clone(o.newer.done), maps.Clone(o.newer.tried)}
	page := rest.cutPage()
	page.done.AddAll(o.sent.done)
	page.tried.AddAll(o.sent.tried)
	note.Done, note.Tries, note.More = page.done, map[work.Ref]work.Tries{}, !rest.isEmpty()
	forEachOf(page.tried, p.tries, func(job work.Ref) { note.Tries[job] = p.tries[job] })
}

// onAck takes word that the member has had the note with that number.
func (o *outbox) onAck(number uint64) {
	if number >= o.sentIn {
		o.sent = news{}
	}
}
