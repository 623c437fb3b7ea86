package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/text/units"
)

var errTimeUp = errors.New("time is up")

// subscribe says "subscribed" once the subscription is in place and its node is not alone.
func (t *target) subscribe(ctx context.Context, e *env, client *api.Client, options api.SubscribeOptions) (*api.Subscription, error) {
	subscription, err := client.Subscribe(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := t.awaitPeer(ctx, e, 0); err != nil {
		subscription.Close()
		return nil, err
	}
	e.sayf("subscribed")
	return subscription, nil
}

// beforeSubscribing explains an end that came before the subscription was in place.
func beforeSubscribing(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errReaderGone):
		return cause
	case errors.Is(cause, errTimeUp) && errors.Is(err, ctx.Err()):
		return errors.New("timed out before the node answered; check that it is not suspended, or wait longer")
	}
	return err
}

// whileWanted ends ctx after timeout, unless that is zero, or when nobody reads standard output any more.
func (e *env) whileWanted(ctx context.Context, timeout time.Duration) (context.Context, func()) {
	stopTimer := func() {}
	if timeout > 0 {
		ctx, stopTimer = context.WithTimeoutCause(ctx, timeout, errTimeUp)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := watchReader(e.stdout.file, func() { cancel(errReaderGone) })
	return ctx, func() { stopWatching(); cancel(nil); stopTimer() }
}

// streamOutcome says whether a stream that ended with err, after got of count things, has failed.
func streamOutcome(ctx context.Context, err error, got, count uint64, noun string) error {
	switch cause := context.Cause(ctx); {
	case err == nil || !errors.Is(err, ctx.Err()):
		return err
	case got >= count || errors.Is(cause, errReaderGone):
		return nil
	case errors.Is(cause, errTimeUp) && got == 0:
		return fmt.Errorf("timed out after 0 of %s; `hearsay topic list` shows the topics that have a publisher", units.Count(count, noun))
	case errors.Is(cause, errTimeUp):
		return fmt.Errorf("timed out after %d of %s", got, units.Count(count, noun))
	}
	return fmt.Errorf("interrupted after %d of %s", got, units.Count(count, noun))
}

// warnOf reports a gap, a fork, the end of the values or that of a topic on standard error.
func (e *env) warnOf(notice *api.Notice, names *publisherNames) {
	switch {
	case notice.Gap != nil:
		e.warnf("gap in %s: %s", notice.Topic, names.inText(notice.Gap.String(), notice.Gap.Publisher))
	case notice.Fork != nil:
		e.warnf("fork in %s: %s", notice.Topic, names.inText(notice.Fork.Message, notice.Fork.Publisher))
	case notice.CaughtUp != nil && notice.CaughtUp.Doubt != "":
		e.warnf("caught up with %s, but its values may not be current: %s", notice.Topic, notice.CaughtUp.Doubt)
	case notice.CaughtUp != nil:
		e.sayf("caught up with %s", notice.Topic)
	case notice.TopicEnded != nil:
		e.warnf("no more of %s: %v", cmp.Or(notice.Topic, "further topics"), notice.TopicEnded)
	}
}
