package values

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// imports are the versions from files that wait to be merged. Each caller has one at a time.
type imports struct {
	table   *table
	waiting []imported
}

type imported struct {
	versions []*pb.Versions_Version
	covered  []wire.Covered
	done     func(error)
}

func (im *imports) add(next imported) {
	im.waiting = append(im.waiting, next)
	im.table.topic.Touch()
}

func (im *imports) update() {
	t := im.table
	switch {
	case len(im.waiting) == 0 || t.editing:
	case t.locked():
		im.fail(remedy.NoInvitation(t.topic.ID))
	case t.obstacle() != nil && !t.canEdit():
		im.fail(t.obstacle())
	case t.canEdit():
		im.merge(im.waiting[0])
	}
}

func (im *imports) merge(next imported) {
	t, node := im.table, im.table.topic.Env
	var rest []*pb.Versions_Version
	var invalid error
	t.edit(func(e *edit) (err error) {
		rest, invalid, err = e.mergeUnverified(next.versions)
		return err
	}, func(e *edit) {
		if len(im.waiting) == 0 { // the node has closed
			return
		}
		if len(rest) > 0 && e.refusals == 0 {
			im.waiting[0].versions = rest
			return
		}
		im.waiting = slices.Delete(im.waiting, 0, 1)
		switch {
		case invalid != nil && t.locked():
			invalid = remedy.NoInvitation(t.topic.ID)
		case invalid == nil && e.refusals > 0:
			invalid = fmt.Errorf("%w: this node has no room for more values; raise the limit (--retain-values), and import again", messages.ErrLimit)
		case invalid == nil:
			t.coverage.vouch(next.covered)
		}
		node.Storage.WhenDurable(func(err error) { next.done(cmp.Or(invalid, err)) })
	})
}

func (im *imports) fail(why error) {
	for _, next := range im.waiting {
		im.table.topic.Env.Call(func() { next.done(why) })
	}
	im.waiting = nil
}
