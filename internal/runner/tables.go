package runner

import (
	"context"
	"errors"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/values"
)

// Tables is the engine's [value.Tables], which describes the methods, and what export and import need of them.
type Tables struct{ m *machine }

// SetSecret implements value.Tables.
func (t Tables) SetSecret(topic identity.Topic, secret *private.Invitation) {
	t.m.doForCaller(func() { t.m.node.Values.SetSecret(topic, secret) })
}

// ViewValues implements value.Tables.
func (t Tables) ViewValues(ctx context.Context, topic identity.Topic, patience time.Duration) (value.View, error) {
	var keeper *values.Keeper
	var end uint64
	return t.awaitView(ctx, patience, func(patient bool) (view value.View, err error) {
		if keeper == nil {
			keeper, end, err = t.m.node.Values.Want(topic)
		}
		if err != nil {
			return nil, err
		}
		return keeper.View(end, patient)
	})
}

// HeldValues implements value.Tables.
func (t Tables) HeldValues(ctx context.Context, topic identity.Topic) (view value.View, covered []wire.Covered, err error) {
	var keeper *values.Keeper
	var end uint64
	t.m.look(func() { keeper, end = t.m.node.Values.Held(topic) })
	if keeper == nil {
		return nil, nil, nil
	}
	view, err = t.awaitView(ctx, 0, func(bool) (value.View, error) {
		covered = keeper.Covered()
		return keeper.View(end, false)
	})
	if errors.Is(err, remedy.ErrNoInvitation) {
		return nil, nil, nil
	}
	return view, covered, err
}

// awaitView calls try, under the lock, until it has a view. It tells it whether patience has lasted.
func (t Tables) awaitView(ctx context.Context, patience time.Duration, try func(patient bool) (value.View, error)) (view value.View, err error) {
	var timeUp <-chan time.Time
	for patient := patience > 0; ; {
		var changed <-chan struct{}
		t.m.doForCaller(func() {
			view, err = try(patient)
			if view == nil {
				changed = t.m.valuesChanged.Next()
			}
		})
		if view != nil || err != nil {
			return view, err
		}
		if timeUp == nil && patient {
			timeUp = time.After(patience)
		}
		select {
		case <-changed:
		case <-timeUp:
			patient = false
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ImportValues merges versions from a file, whose table covered those events. It returns once they are durable.
func (t Tables) ImportValues(ctx context.Context, topic identity.Topic, versions []*pb.Versions_Version, covered []wire.Covered) error {
	return t.m.await(ctx, func(done func(error)) error { return t.m.node.Values.Import(topic, versions, covered, done) })
}

// WatchValues implements value.Tables.
func (t Tables) WatchValues(topic identity.Topic, prefix string, wake func()) (_ value.Watch, err error) {
	w := &watch{m: t.m}
	t.m.doForCaller(func() {
		var keeper *values.Keeper
		keeper, _, err = t.m.node.Values.Want(topic)
		if err == nil {
			w.inner = keeper.Watch(prefix, wake)
		}
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// watch puts the engine's lock around a watch of the state machine. One goroutine reads it at a time.
type watch struct {
	m     *machine
	inner *values.Watch
}

func (w *watch) Read(maxBytes int) (news value.News, err error) {
	for {
		var next *job.Job
		w.m.look(func() { news, next, err = w.inner.Read(maxBytes) })
		if next != nil {
			w.m.look(next.Do())
		}
		if next == nil || !news.IsEmpty() {
			return news, err
		}
	}
}

func (w *watch) Lag() (lag uint64) {
	w.m.look(func() { lag = w.inner.Lag() })
	return lag
}

func (w *watch) Stop() { w.m.doForCaller(w.inner.Stop) }

func (w *watch) Close() { w.Stop() }
