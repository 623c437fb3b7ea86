package hearsay_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/messages"
)

// patience is how long a test waits for something that should happen.
const patience = 30 * time.Second

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// refused checks that err wraps want and says each of phrases.
func refused(t testing.TB, err, want error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error %q does not say %q", err, phrase)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

type node struct {
	*hearsay.Node
	t testing.TB
}

func open(t testing.TB, options ...hearsay.Option) node {
	t.Helper()
	n, err := hearsay.Open(within(t), append(options, hearsay.Listen("/ip4/127.0.0.1/tcp/0"))...)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return node{n, t}
}

func (n node) peer(options ...hearsay.Option) node {
	n.t.Helper()
	return open(n.t, append(options, hearsay.Peers(n.Addrs()...))...)
}

// hereAndAcross runs a scenario on one node, and again with a relay between publisher and subscribers.
func hereAndAcross(t *testing.T, scenario func(t *testing.T, from, to node)) {
	t.Run("one node", func(t *testing.T) {
		n := open(t)
		scenario(t, n, n)
	})
	t.Run("across a relay", func(t *testing.T) {
		from := open(t)
		scenario(t, from, from.peer().peer())
	})
}

func (n node) publish(topic, data string, options ...hearsay.PublishOption) hearsay.Receipt {
	n.t.Helper()
	receipt, err := n.Publish(within(n.t), topic, []byte(data), options...)
	check(n.t, err)
	return receipt
}

// publishRange publishes the numbers from first up to but excluding end, one to a run.
func (n node) publishRange(topic string, first, end int) {
	n.t.Helper()
	for _, data := range numbers(first, end) {
		n.publish(topic, data)
	}
}

func numbers(first, end int) (list []string) {
	for i := first; i < end; i++ {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

func (n node) topic(name string) hearsay.TopicStatus {
	for _, topic := range n.Status().Topics {
		if topic.Name == name || topic.TopicID.String() == name {
			return topic
		}
	}
	return hearsay.TopicStatus{}
}

type reader struct {
	*hearsay.Subscription
	t testing.TB
}

func (n node) subscribe(topic string, options ...hearsay.SubscribeOption) reader {
	n.t.Helper()
	sub, err := n.Subscribe(within(n.t), topic, options...)
	check(n.t, err)
	return reader{sub, n.t}
}

func (r reader) expect(payloads ...string) (events []hearsay.Event) {
	r.t.Helper()
	ctx := within(r.t)
	for _, want := range payloads {
		event, err := r.Next(ctx)
		if err != nil || string(event.Data) != want {
			r.t.Fatalf("%s read %.40q and error %v, want %.40q", r.Name(), event.Data, err, want)
		}
		events = append(events, event)
	}
	return events
}

// expectGap reads gaps until they add up to count, and returns the last.
func (r reader) expectGap(reason messages.GapReason, count uint64) messages.Gap {
	r.t.Helper()
	gap := &hearsay.GapError{}
	for missed := uint64(0); missed != count; {
		event, err := r.Next(within(r.t))
		if !errors.As(err, &gap) || gap.Reason != reason || missed+gap.Count > count {
			r.t.Fatalf("%s read %.40q and error %v after missing %d, want a gap of %d (%s)", r.Name(), event.Data, err, missed, count, reason)
		}
		missed += gap.Count
	}
	return gap.Gap
}

func (r reader) expectNothing() {
	r.t.Helper()
	if r.More() {
		event, err := r.Next(within(r.t))
		r.t.Fatalf("%s read %.40q and error %v, want nothing", r.Name(), event.Data, err)
	}
}

func (r reader) awaitDelivered(count uint64) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("%s has had %d events", r.Name(), count), func() bool { return r.Stats().Delivered >= count })
}
