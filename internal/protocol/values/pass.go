package values

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// Pages grow while each comes within quickPage, or little later than the quickest, and shrink when one takes slowPage.
	firstPageBytes = 16 << 10
	leastPageBytes = 2 << 10
	mostPageBytes  = 512 << 10
	quickPage      = env.Second / 2
	slowPage       = 4 * env.Second
	// A request is repeated after at least leastPatience, and twice as long each time, up to maxTries in all.
	leastPatience = 2 * env.Second
	maxTries      = 5
)

type passState uint8

const (
	asking passState = iota
	// interrupted says that the holder has gone or is silent, and failed that the pass cannot go on.
	interrupted
	failed
	finished
)

// pass goes once through one holder's table, a page at a time. Each request stands alone, so the holder keeps nothing between them.
type pass struct {
	table  *table
	holder identity.Node
	state  passState
	// whole is as in a request, and holes what the table's coverage had at the start.
	whole bool
	holes uint64
	// covered and current are what the holder said on the first page.
	covered []wire.Covered
	current bool

	// after is where the next page starts. Data is what has come of it, whose whole has that sum.
	after []byte
	data  []byte
	sum   wire.PartKey
	// complete is a page whose data is all there, and waits to be merged.
	complete *wire.ValuesPage
	merging  bool

	id                       uint64
	pageBytes, tries         int
	askedAt, repeatAt        int64
	lastTook, quickestAnswer int64
}

func (p *pass) askNext() {
	p.id, p.tries, p.askedAt = p.table.topic.Env.Random.Uint64(), 0, p.table.topic.Env.Now
	p.ask()
}

func (p *pass) ask() {
	t := p.table.topic
	t.Map.Links.SendAlong(t.Map.Graph.Path(p.holder), &wire.ValuesRequest{
		Topic: t.ID, ID: p.id, MaxBytes: p.pageBytes, Have: p.table.coverage.list(true), After: p.after, Offset: len(p.data), Whole: p.whole, Revoked: p.table.usage.revoked,
	})
	p.repeatAt = t.Env.Now + max(leastPatience, 4*p.lastTook)<<p.tries
	p.tries++
	t.Due(p.repeatAt)
}

func (p *pass) update() {
	t := p.table.topic
	switch {
	case p.state != asking || p.merging && p.table.editing:
	case p.complete != nil && p.table.locked():
		p.state = failed
	case p.complete != nil:
		p.merging = p.table.canEdit()
		if p.merging {
			p.merge()
		}
	case !t.Map.Graph.Reaches(p.holder):
		p.state = interrupted
	case !t.Due(p.repeatAt):
	case p.tries == maxTries:
		p.state = interrupted
	default:
		p.pageBytes = max(p.pageBytes/4, leastPageBytes)
		p.ask()
	}
}

func (p *pass) onPage(page *wire.ValuesPage) {
	if page.ID != p.id || p.complete != nil || p.state != asking {
		return
	}
	p.table.topic.Touch()
	p.resize(page)
	if len(p.after) == 0 {
		p.covered, p.current = page.Covered, page.Current
	}
	switch {
	case page.Offset == 0:
		p.data, p.sum = slices.Clip(page.Data), page.Sum
	case page.Offset == len(p.data) && page.Sum == p.sum:
		p.data = append(p.data, page.Data...)
	default: // the key has changed since the last piece
		p.data = nil
		p.askNext()
		return
	}
	if len(p.data) < page.Size {
		p.askNext()
		return
	}
	p.complete = page
}

func (p *pass) resize(page *wire.ValuesPage) {
	e := p.table.topic.Env
	p.lastTook = e.Now - p.askedAt
	p.quickestAnswer = min(cmp.Or(p.quickestAnswer, p.lastTook), p.lastTook)
	if p.lastTook > slowPage+p.quickestAnswer {
		p.pageBytes = max(p.pageBytes/2, leastPageBytes)
	} else if p.lastTook < quickPage+2*p.quickestAnswer && len(page.Data) > p.pageBytes/4 {
		p.pageBytes = min(2*p.pageBytes, mostPageBytes, int(e.Memory.Window()/4))
	}
}

func (p *pass) merge() {
	data := p.data
	var invalid error
	p.table.edit(func(e *edit) (err error) {
		var page pb.Versions
		invalid = pb.Unmarshal(data, &page)
		if invalid == nil {
			invalid, err = e.mergeUnverified(page.Versions)
		}
		return err
	}, func(e *edit) {
		last := p.complete.Last
		p.complete, p.merging, p.data, p.after = nil, false, nil, last
		switch {
		case invalid != nil && !p.table.locked():
			p.table.topic.Env.Invalid(p.holder, fmt.Errorf("in a page of values: %w", invalid))
			fallthrough
		case invalid != nil || e.refused:
			p.state = failed
		case len(last) == 0:
			p.state = finished
		default:
			p.askNext()
		}
	})
}
