package hearsay_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/messages"
)

func (n node) createPrivate(tags ...string) (topic, invitation string) {
	n.t.Helper()
	id, err := n.CreateTopic(within(n.t), hearsay.Private(), hearsay.TopicTags(tags...))
	check(n.t, err)
	invitation, err = n.Invitation(id.String())
	check(n.t, err)
	return id.String(), invitation
}

func (n node) join(invitation string) {
	n.t.Helper()
	_, err := n.JoinTopic(invitation)
	check(n.t, err)
}

func TestPrivateTopicKeepsPayloadsAndProtocolsWhole(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		topic, invitation := from.createPrivate()
		to.join(invitation)
		sub := to.subscribe(topic)
		largest, protocol := strings.Repeat("x", hearsay.MaxPayload), strings.Repeat("p", messages.MaxProtocolBytes)
		from.publish(topic, largest, hearsay.Protocol(protocol, 7))
		from.publish(topic, "")
		events := sub.expect(largest, "")
		equal(t, "the protocol", events[0].Message().Protocol, messages.Protocol{Name: protocol, Version: 7})
		equal(t, "the signed protocol", events[0].Signed().Body.Protocol.Name, messages.SealedProtocol)

		_, err := from.Publish(within(t), topic, []byte(largest+"x"))
		refused(t, err, hearsay.ErrTooLarge, "1 MiB")
		_, err = from.Publish(within(t), topic, nil, hearsay.Protocol(messages.SealedProtocol, 1))
		refused(t, err, hearsay.ErrInvalid, "reserved")

		publisher, err := from.NewPublisher(topic)
		check(t, err)
		for _, data := range numbers(0, 5000) {
			check(t, publisher.Publish(t.Context(), []byte(data)))
		}
		sub.expect(numbers(0, 5000)...)

		replied := make(chan error, 1)
		go func() {
			request, err := sub.Next(within(t))
			replied <- errors.Join(err, request.Reply(within(t), []byte(largest)))
		}()
		reply, err := from.Request(within(t), topic, []byte("?"))
		check(t, errors.Join(err, <-replied))
		equal(t, "the reply is whole", string(reply.Data) == largest, true)
	})
}

func TestNodeWithoutTheSecretIsTold(t *testing.T) {
	owner := open(t)
	topic, invitation := owner.createPrivate("ledger")
	guest := open(t)
	early := guest.subscribe(topic, hearsay.Durable("d"), hearsay.FromStart()) // no advert has come
	owner.publish(topic, "first")
	check(t, guest.AddPeer(owner.Addrs()[0]))
	_, err := early.Next(within(t))
	refused(t, err, hearsay.ErrNoInvitation, topic, "hearsay topic join")
	early.Close()

	eventually(t, "the advert has come", func() bool { return len(guest.Topics()) == 1 })
	equal(t, "private and joined", []bool{guest.Topics()[0].Private, guest.Topics()[0].Joined}, []bool{true, false})
	_, err = guest.Subscribe(within(t), topic)
	refused(t, err, hearsay.ErrNoInvitation)
	_, err = guest.Invitation(topic)
	refused(t, err, hearsay.ErrNoInvitation)
	tagged := guest.subscribe(">", hearsay.Tagged("ledger"), hearsay.FromStart())
	_, err = tagged.Next(within(t))
	refused(t, err, hearsay.ErrNoInvitation)

	guest.join(invitation)
	guest.subscribe(topic, hearsay.Durable("d")).expect("first")
	event, err := tagged.Next(within(t))
	if errors.Is(err, hearsay.ErrNoInvitation) { // the Router may have heard of the advert after the subscribe call saw it
		event, err = tagged.Next(within(t))
	}
	check(t, err)
	equal(t, "the event", string(event.Data), "first")
	_, err = guest.Publish(within(t), topic, nil)
	refused(t, err, hearsay.ErrNotGranted, "hearsay topic grant")
}

func TestGrantWithoutTheSecretPublishesNothing(t *testing.T) {
	owner := open(t)
	topic, invitation := owner.createPrivate()
	id, err := identity.ParseTopic(topic)
	check(t, err)
	guest := open(t)
	check(t, owner.Grant(within(t), topic, guest.PublisherID()))
	sub := owner.subscribe(topic)

	check(t, guest.AddPeer(owner.Addrs()[0])) // so the grant comes while the publish waits for it
	_, err = guest.Publish(within(t), topic, []byte("plain"))
	refused(t, err, hearsay.ErrNoInvitation)
	own := engine.New(identity.NewKey(), 1)
	defer own.Close()
	plain := messages.EngineMessage{Src: own.ID(), ID: 1, Dst: messages.ToTopic(id), Body: []byte("plain")}
	_, err = guest.Router().Send(within(t), own, plain)
	refused(t, err, hearsay.ErrNoInvitation)

	// A program that goes around its Router gets nothing past the readers.
	eventually(t, "the grant has come", func() bool { return len(guest.Topics()[0].Publishers) == 2 })
	answer, err := own.Ask(within(t), (*wiring.Node)(guest.Node).Parts().PubSub.Engine(), plain)
	check(t, errors.Join(err, answer.(engine.Receipt).Err))
	guest.join(invitation)
	guest.publish(topic, "sealed")
	equal(t, "the gap's seq", sub.expectGap(messages.GapUnreadable, 1).First, 1)
	sub.expect("sealed")
}

func TestRequestOnAPrivateTopicIgnoresAnUnsealedReply(t *testing.T) {
	owner := open(t)
	topic, invitation := owner.createPrivate()
	guest := owner.peer()
	guest.join(invitation)
	sub := guest.subscribe(topic)
	replies := make(chan string, 1)
	go func() {
		reply, _ := owner.Request(within(t), topic, []byte("?"))
		replies <- string(reply.Data)
	}()
	request := sub.expect("?")[0]
	unsealed := messages.EngineMessage{Dst: messages.ToEngine(request.Message().Src), ReplyTo: request.Message().ID, Body: []byte("unsealed")}
	eventually(t, "there is a route", func() bool {
		_, err := guest.Router().Send(t.Context(), guest.Router().Engine(), unsealed)
		return err == nil
	})
	eventually(t, "it is counted", func() bool { return owner.Status().Undelivered.Invalid == 1 })
	check(t, request.Reply(within(t), []byte("sealed")))
	equal(t, "the reply", <-replies, "sealed")
}

func TestSecretSurvivesARestartAndShowsNowhere(t *testing.T) {
	var log bytes.Buffer
	dir := t.TempDir()
	options := []hearsay.Option{hearsay.Dir(dir), hearsay.Logger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))}
	n := open(t, options...)
	topic, invitation := n.createPrivate()
	n.publish(topic, "kept")
	check(t, n.Close())
	file := filepath.Join(dir, "invitations.txt")
	info, err := os.Stat(file)
	check(t, err)
	if runtime.GOOS != "windows" {
		equal(t, "the file's mode", info.Mode().Perm(), 0o600)
	}

	n = open(t, options...)
	n.subscribe(topic, hearsay.FromStart()).expect("kept")
	_, asTopic := n.Publish(within(t), invitation, nil)
	_, exporting := n.Export(within(t), invitation, io.Discard)
	_, inviting := n.Invitation(invitation)
	for _, err := range []error{asTopic, exporting, inviting, n.Grant(within(t), invitation, n.PublisherID())} {
		refused(t, err, hearsay.ErrBadName, "that is an invitation")
	}
	shown, err := json.Marshal([]any{n.Status(), n.Topics(), n.export(topic), asTopic.Error(), n.DeleteTopic(within(t), invitation).Error()})
	check(t, errors.Join(err, n.DeleteTopic(within(t), topic), n.Close()))
	left, err := os.ReadFile(file)
	check(t, err)
	if all := string(shown) + log.String() + string(left); strings.Contains(all, invitation[len(invitation)-40:]) {
		t.Fatalf("the secret is in %s", all)
	}
}

func TestEveryTopicThatCannotBeReadIsReported(t *testing.T) {
	const named, topics = 1024, 1030
	owner := open(t)
	for range topics {
		owner.createPrivate("ledger")
	}
	guest := owner.peer()
	eventually(t, "the adverts have come", func() bool { return len(guest.Topics()) == topics })
	sub := guest.subscribe(">", hearsay.Tagged("ledger"))
	told := map[string]bool{}
	for !told[""] {
		_, err := sub.Next(within(t))
		refused(t, err, hearsay.ErrNoInvitation)
		notice, _ := errors.AsType[*hearsay.TopicError](err)
		if told[notice.Topic] = true; notice.Topic == "" {
			refused(t, err, hearsay.ErrNoInvitation, "further topics", "too many to name")
		}
	}
	equal(t, "topics told by name", len(told)-1, named)
}
