package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/memory"
)

// A node in memory has room for mostOwnTopics, and relays mostRelayedPerPeer for one neighbour.
const mostOwnTopics, mostRelayedPerPeer = 4096, 2048

func (n realNode) publishOnMany(topics int) {
	n.t.Helper()
	for i := range topics {
		n.publish(fmt.Sprint("dev.", i), "x")
	}
}

func (n realNode) reached(limit string) bool {
	return slices.ContainsFunc(n.Status().Limits, func(l engine.Limit) bool { return l.Name == limit })
}

func skipThousandsOfTopicsUnderRace(t *testing.T) {
	if racing() {
		t.Skip("the signatures of thousands of topics take minutes")
	}
}

func TestAReaderIsToldOfEachTopicThatARelayHasNoRoomFor(t *testing.T) {
	skipThousandsOfTopicsUnderRace(t)
	t.Parallel()
	const topics = 2200
	a := realOpen(t)
	b := a.peer(hearsay.Name("b"))
	c := b.peer()
	a.publishOnMany(topics)
	reader, ctx := c.subscribe("dev.>", hearsay.FromStart()), within(t)

	read, told := map[string]bool{}, map[string]bool{}
	for len(read)+len(told) < topics {
		event, err := reader.Next(ctx)
		if refusal, ok := errors.AsType[*hearsay.TopicError](err); ok && errors.Is(err, hearsay.ErrLimit) && strings.Contains(err.Error(), "b does not relay") {
			told[refusal.Topic] = true
		} else if err != nil {
			t.Fatalf("after %d events and %d notices: %v", len(read), len(told), err)
		} else {
			read[event.Topic] = true
			delete(told, event.Topic)
		}
	}
	if len(read) != mostRelayedPerPeer || !b.reached("relayed_topics") || !c.reached("refused_topics") {
		t.Errorf("%d topics were read; the relay's limits are %+v, and the reader's %+v", len(read), b.Status().Limits, c.Status().Limits)
	}
}

func TestTopicsOfOthersCannotShutOutANodesOwn(t *testing.T) {
	skipThousandsOfTopicsUnderRace(t)
	t.Parallel()
	a, dir := realOpen(t), t.TempDir()
	least := hearsay.Memory(int64(memory.Least)) // with a store, the budget sets the limit
	b := a.peer(hearsay.Dir(dir), least)
	reader, ctx := b.subscribe("dev.>", hearsay.FromStart()), within(t)
	a.publishOnMany(mostOwnTopics)
	for range mostOwnTopics {
		must(reader.Next(ctx))
	}
	reader.Close()
	noError(t, b.Close())
	b = a.peer(hearsay.Dir(dir), least)
	b.publish("own", "mine")
	b.subscribe("news")

	// The publisher is at its limit, and a refusal shows there and nowhere else.
	_, err := a.Publish(ctx, "refused", nil)
	if realRefused(t, err, hearsay.ErrLimit); !a.reached("topics") || !strings.Contains(err.Error(), "topic forget") {
		t.Errorf("the error is %q, and the limits are %+v", err, a.Status().Limits)
	}
	eventually(t, "the remedy is taken", func() bool {
		_, err := a.ForgetTopic(ctx, "dev.0")
		return err == nil
	})
	a.publish("later", "x")
	knows := func(n realNode, name string) bool {
		return slices.ContainsFunc(n.Topics(), func(topic hearsay.Topic) bool { return topic.Name == name })
	}
	eventually(t, "the later topic is heard of", func() bool { return knows(b, "later") })
	if knows(a, "refused") || knows(b, "refused") {
		t.Error("the refused topic was advertised")
	}
}

func TestAForgottenTopicNeverReusesASeq(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	shop, office := nodes[0], nodes[1]
	reader := office.sub("sales", "--json", "--count", "3")
	shop.pub("1\n2\n", "sales")
	reader.await(reader.stdout, `"seq":2`)

	shop.run("sub", "sales", "--durable", "till", "--from", "start", "--count", "1")
	refused := shop.start(nil, "topic", "forget", "sales")
	refused.wait(1)
	realSays(t, refused.stderr.String(), "a durable reader has yet to acknowledge")
	shop.pub("kept\n", "other")
	shop.run("sub", "sales", "other", "--durable", "till", "--from", "start", "--count", "2")
	shop.pub("unread\n", "other")
	shop.run("topic", "forget", "sales")
	if topics := shop.status().Topics; slices.ContainsFunc(topics, func(topic hearsay.TopicStatus) bool {
		return topic.Name == "sales" && topic.Events > 0
	}) {
		t.Errorf("the shop still has %+v", topics)
	}

	sameLines(t, shop.run("sub", "other", "--durable", "till", "--count", "1"), "unread\n")

	shop.kill()
	shop.restart()
	realSays(t, shop.run("pub", "sales", "3", "--json"), `"seq":3,`)
	if got := reader.wait(0); strings.Contains(got, "gap") || strings.Contains(got, "fork") {
		t.Errorf("the office read:\n%s", got)
	}
}
