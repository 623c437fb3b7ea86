package hearsay_test

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/messages"
)

func TestKeysAndHeadersArriveAndSelect(t *testing.T) {
	for _, kind := range []string{"named", "private"} {
		t.Run(kind, func(t *testing.T) {
			hereAndAcross(t, func(t *testing.T, from, to node) {
				topic := "sensors"
				if kind == "private" {
					var invitation string
					topic, invitation = from.createPrivate()
					to.join(invitation)
				}
				all, temps := to.subscribe(topic), to.subscribe(topic, hearsay.Keyed("*.temp", "roof.>"))
				from.publish(topic, "none")
				from.publish(topic, "21", hearsay.Key("hall.temp"), hearsay.Header("unit", "°C"), hearsay.Header("empty", ""))
				from.publish(topic, "40", hearsay.Key("hall.humidity"))
				from.publish(topic, "5", hearsay.Key("roof.wind.gust"))
				events := all.expect("none", "21", "40", "5")
				temps.expect("21", "5")
				temps.expectNothing()
				equal(t, "the keys", []string{events[0].Key(), events[1].Key()}, []string{"", "hall.temp"})
				equal(t, "the headers", []map[string]string{events[0].Headers(), events[1].Headers()}, []map[string]string{nil, {"unit": "°C", "empty": ""}})

				signed := events[1].Signed().Bytes()
				equal(t, "the key shows in the signed bytes", bytes.Contains(signed, []byte("hall.temp")), kind == "named")
				if kind == "named" {
					_, err := messages.ParseEvent(bytes.Replace(signed, []byte("hall.temp"), []byte("hell.temp"), 1))
					refused(t, err, messages.ErrBadSignature)
				}
			})
		})
	}
}

func TestHeadersGoWithRequestsAndReplies(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		topic, invitation := from.createPrivate()
		to.join(invitation)
		for _, topic := range []string{"ask", topic} {
			sub := to.subscribe(topic)
			var replying sync.WaitGroup
			replying.Go(func() {
				if event, err := sub.Next(within(t)); err == nil {
					_ = event.ReplyWith(within(t), nil, map[string]string{"for": event.Headers()["trace"] + event.Key()})
				}
			})
			reply, err := from.Request(within(t), topic, nil, hearsay.Key("k"), hearsay.Header("trace", "7"))
			replying.Wait()
			check(t, err)
			equal(t, "the reply's headers", reply.Headers, map[string]string{"for": "7k"})
		}
	})
}

func TestADurableReaderMovesPastOtherKeys(t *testing.T) {
	n := open(t)
	options := []hearsay.SubscribeOption{hearsay.Durable("d"), hearsay.Group("g"), hearsay.Keyed("a")}
	sub := n.subscribe("t", options...)
	_, err := n.Subscribe(within(t), "t", hearsay.Durable("d"), hearsay.Group("g"), hearsay.Keyed("b"))
	refused(t, err, hearsay.ErrInvalid, "keys")
	for i, key := range []string{"b", "a", "b", "a", "b"} {
		n.publish("t", strconv.Itoa(i), hearsay.Key(key))
	}
	check(t, sub.expect("1", "3")[0].Ack())
	sub.Close()
	sub = n.subscribe("t", options...)
	check(t, sub.expect("3")[0].Ack())
	sub.expectNothing()
	equal(t, "its lag", n.Durables()[0].Lag, 0)
}

func TestKeysAndHeadersPastTheirLimitsAreRefused(t *testing.T) {
	n := open(t)
	for _, bad := range []struct {
		option hearsay.PublishOption
		want   error
		says   string
	}{
		{hearsay.Key("a b"), hearsay.ErrInvalid, "key"},
		{hearsay.Key("a.*"), hearsay.ErrInvalid, "key"},
		{hearsay.Key(strings.Repeat("k", messages.MaxKeyBytes+1)), hearsay.ErrInvalid, "key"},
		{hearsay.Header("a=b", ""), hearsay.ErrInvalid, "header name"},
		{hearsay.Header("a", "\xff"), hearsay.ErrInvalid, "base64"},
		{hearsay.Header("a", strings.Repeat("v", messages.MaxAttributesBytes)), hearsay.ErrTooLarge, "into the payload"},
	} {
		_, err := n.Publish(within(t), "t", nil, bad.option)
		refused(t, err, bad.want, bad.says)
	}
	_, err := n.Subscribe(within(t), "t", hearsay.Keyed())
	refused(t, err, hearsay.ErrBadName, "key: it is empty")

	// The largest of everything fits in one put.
	topic, _ := n.createPrivate()
	_, err = n.Put(within(t), topic, strings.Repeat("k", messages.MaxKeyBytes), make([]byte, hearsay.MaxPayload), hearsay.Header("a", strings.Repeat("v", messages.MaxAttributesBytes-264)))
	check(t, err)
}
