package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/lines"
	"github.com/hearsay/hearsay/router"
)

// maxItemBytes fits the JSON of the largest event, with every byte escaped and as many conflicts as a value can have.
const maxItemBytes = 256 << 20

// SubscribeOptions are the parameters of /v1/subscribe. A zero field is left out.
type SubscribeOptions struct {
	Topics, Tags         []string
	Publishers, Keys     []string
	From, After          string
	Count                uint64
	Name, Durable, Group string
	SkipOwn, Replies     bool
	Overflow             string
	MaxEvents, MaxBytes  int64
	MaxUnacked           int
	Queue, DeadLetter    string
	MaxAttempts          int
	AckWait              time.Duration
	// Wait is how long the node waits for Durable to be free. Zero means HandoverWait.
	Wait time.Duration
	// JSON asks for each event as a JSON object, in place of its bare payload.
	JSON bool
}

func (o SubscribeOptions) query() url.Values {
	query := url.Values{"topic": o.Topics, "tag": o.Tags, "publisher": o.Publishers, "key": o.Keys, "format": {"frames"}}
	if o.JSON {
		query.Set("format", "ndjson")
	}
	set(query, "from", o.From)
	set(query, "after", o.After)
	set(query, "count", o.Count)
	set(query, "name", o.Name)
	set(query, "durable", o.Durable)
	set(query, "wait", o.Wait)
	set(query, "group", o.Group)
	set(query, "queue", o.Queue)
	set(query, "ack_wait", o.AckWait)
	set(query, "max_attempts", o.MaxAttempts)
	set(query, "dead_letter", o.DeadLetter)
	set(query, "skip_own", o.SkipOwn)
	set(query, "replies", o.Replies)
	set(query, "overflow", o.Overflow)
	set(query, "max_events", o.MaxEvents)
	set(query, "max_bytes", o.MaxBytes)
	set(query, "max_unacked", o.MaxUnacked)
	return query
}

// Subscription is an open stream. One goroutine may read it while others acknowledge and reply.
// Its events are numbered from 1 in the order read.
type Subscription struct {
	Subscribed
	client *Client
	body   io.Closer
	count  uint64
	// One of these is nil.
	frames *frameReader
	lines  *lines.Reader
}

// Subscribe returns once the subscription is in place. It lasts until ctx ends or it is closed.
func (c *Client) Subscribe(ctx context.Context, options SubscribeOptions) (*Subscription, error) {
	response, err := c.send(ctx, http.MethodGet, "subscribe", options.query(), nil) //nolint:bodyclose // by Close
	if err != nil {
		return nil, err
	}
	s := &Subscription{client: c, body: response.Body, count: options.Count}
	if in := (nodeReader{ctx, response.Body}); options.JSON {
		s.lines = lines.NewReader(in, maxItemBytes)
	} else {
		s.frames = &frameReader{in: bufio.NewReaderSize(in, streamBuffer), limit: maxItemBytes}
	}
	_, first, err := s.Next()
	if err == nil && (first == nil || first.Subscribed == nil) {
		err = errors.New("the node's stream does not open as expected; check that it is the same version as this command")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Subscribed = *first.Subscribed
	return s, nil
}

// Next returns an event, or a notice beside its JSON. The bytes are good until the
// next call. The error is io.EOF once Count events have been read.
func (s *Subscription) Next() (data []byte, notice *Notice, err error) {
	var isEvent bool
	if s.frames != nil {
		var kind byte
		kind, data, err = s.frames.next()
		isEvent = kind == frameData
	} else {
		data, err = s.lines.Next()
		isEvent = bytes.HasPrefix(data, []byte(eventStart))
	}
	if err != nil || isEvent {
		return data, nil, err
	}
	notice = new(Notice)
	if err := json.Unmarshal(data, notice); err != nil {
		return nil, nil, err
	} else if notice.Error != nil {
		return nil, nil, notice.Error
	}
	return data, notice, nil
}

// Ready reports whether Next would return without waiting. Output can be flushed when it is false.
func (s *Subscription) Ready() bool {
	if s.frames != nil {
		return s.frames.ready()
	}
	return s.lines.Ready()
}

// Stats returns the subscription's counts, and what it waits for.
func (s *Subscription) Stats(ctx context.Context) (router.SubscriptionStats, error) {
	return ask[router.SubscriptionStats](ctx, s.client, http.MethodGet, "subscription", url.Values{"subscription": {s.ID}}, nil)
}

// AckThrough acknowledges the first n events.
func (s *Subscription) AckThrough(ctx context.Context, n uint64) error {
	query := url.Values{"subscription": {s.ID}}
	set(query, "through", n)
	return s.client.do(ctx, http.MethodPost, "ack", query)
}

// Ack acknowledges the nth event.
func (s *Subscription) Ack(ctx context.Context, n uint64) error {
	return s.client.do(ctx, http.MethodPost, "ack", s.deliveryQuery(n))
}

// Refuse has the nth event delivered again after a delay.
func (s *Subscription) Refuse(ctx context.Context, n uint64, delay time.Duration, reason string) error {
	query := s.deliveryQuery(n)
	set(query, "delay", delay)
	set(query, "reason", reason)
	return s.client.do(ctx, http.MethodPost, "refuse", query)
}

// GiveBack returns the nth event untried, which counts no attempt.
func (s *Subscription) GiveBack(ctx context.Context, n uint64) error {
	query := s.deliveryQuery(n)
	set(query, "untried", true)
	return s.client.do(ctx, http.MethodPost, "refuse", query)
}

// Working starts the wait for the nth event's acknowledgement again.
func (s *Subscription) Working(ctx context.Context, n uint64) error {
	return s.client.do(ctx, http.MethodPost, "working", s.deliveryQuery(n))
}

func (s *Subscription) deliveryQuery(n uint64) url.Values {
	query := url.Values{"subscription": {s.ID}}
	set(query, "delivery", n)
	return query
}

// Drain asks for no more events. Next returns io.EOF once all that were sent have been acknowledged, refused or taken back, and that is stored.
func (s *Subscription) Drain(ctx context.Context) error {
	return s.client.do(ctx, http.MethodPost, "drain", url.Values{"subscription": {s.ID}})
}

// Flush waits until the acknowledgements of the first n events, which have been made, are on disk.
func (s *Subscription) Flush(ctx context.Context, n uint64) error {
	if n == s.count { // the stream is ending, and does so once they are
		_, _, err := s.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	query := url.Values{"subscription": {s.ID}, "flush": {"true"}}
	set(query, "through", n)
	err := s.client.do(ctx, http.MethodPost, "ack", query)
	if errors.Is(err, hearsay.ErrInvalid) {
		return nil // a node of the first release lacks the parameter, and its readers must go on working
	}
	return err
}

// Reply answers and acknowledges the nth event.
func (s *Subscription) Reply(ctx context.Context, n uint64, data []byte, headers map[string]string) error {
	query := url.Values{"subscription": {s.ID}, "header": headerPairs(headers)}
	set(query, "delivery", n)
	_, err := ask[done](ctx, s.client, http.MethodPost, "reply", query, bytes.NewReader(data))
	return err
}

// Close ends the subscription.
func (s *Subscription) Close() { _ = s.body.Close() }
