package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// unsyncedBytes is how much of a file may be on its way to the disk.
const unsyncedBytes = 4 << 20

// Sink is a PubSub engine that takes verified history. Each call appends at once,
// and then waits until all so far is durable or ctx has ended.
type Sink interface {
	Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error)
	ImportGap(ctx context.Context, topic identity.Topic, advert *messages.TopicAdvert, head messages.Head, upTo uint64) error
	ImportAdvert(ctx context.Context, advert *messages.TopicAdvert) error
	ImportValues(ctx context.Context, topic identity.Topic, versions []*pb.Versions_Version, covered []wire.Covered) error
}

// Import checks a history as Verify does, and gives each run to sink as it passes.
// Unless ctx ends or sink fails, all that passed is durable when it returns.
func Import(ctx context.Context, sink Sink, r io.Reader) (Summary, error) {
	im := &importer{sink: sink}
	summary, err := check(ctx, im, r)
	err = cmp.Or(im.store(ctx, true), err)
	summary.Added = im.added
	return summary, err
}

// importer lets many runs share a sync. It stays one line behind the checker, so
// that there is always a last call to wait with.
type importer struct {
	sink                 Sink
	next, held           func(context.Context) error
	nextWaits, heldWaits bool
	heldLine             int
	unsynced             int
	added                uint64
}

func (im *importer) run(advert *messages.TopicAdvert, run *messages.Run) {
	im.next = func(ctx context.Context) error {
		added, err := im.sink.Import(ctx, advert, run)
		im.added += uint64(added)
		return err
	}
}

func (im *importer) gap(advert *messages.TopicAdvert, head messages.Head, upTo uint64) {
	im.next = func(ctx context.Context) error { return im.sink.ImportGap(ctx, advert.Topic, advert, head, upTo) }
}

// revocation frees the runs that depend on revoked events, which the file does not hold.
func (im *importer) revocation(advert *messages.TopicAdvert) {
	im.next = func(ctx context.Context) error { return im.sink.ImportAdvert(ctx, advert) }
}

// values always waits, since the table may refuse them, and merges only one lot at a time.
func (im *importer) values(topic identity.Topic, versions []*pb.Versions_Version, covered []wire.Covered) {
	im.next = func(ctx context.Context) error { return im.sink.ImportValues(ctx, topic, versions, covered) }
	im.nextWaits = true
}

// advance follows each line that has passed.
func (im *importer) advance(ctx context.Context, line, size int) error {
	if im.next == nil {
		return nil
	}
	if err := im.store(ctx, im.heldWaits || im.unsynced >= unsyncedBytes); err != nil {
		return err
	}
	im.held, im.next, im.heldLine, im.unsynced = im.next, nil, line, im.unsynced+size
	im.heldWaits, im.nextWaits = im.nextWaits, false
	return nil
}

// store gives the held line to the sink.
func (im *importer) store(ctx context.Context, wait bool) error {
	held := im.held
	im.held = nil
	if held == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if wait {
		im.unsynced = 0
	} else {
		cancel()
	}
	switch err := held(ctx); {
	case errors.Is(err, remedy.ErrNoInvitation): // only values need it, and they follow the events
		return fmt.Errorf("the events were imported, but not the values: %w, and then import the file again", err)
	case err != nil && (wait || !errors.Is(err, ctx.Err())):
		return fmt.Errorf("line %d: %w", im.heldLine, err)
	}
	return nil
}
