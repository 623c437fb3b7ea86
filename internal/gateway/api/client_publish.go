package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hearsay/hearsay"
)

// PublishOptions are those of package hearsay. Timeout bounds the wait for Replicas.
type PublishOptions struct {
	Tags     []string
	TTL      time.Duration
	Local    bool
	Replicas int
	Timeout  time.Duration
}

func (o PublishOptions) query(topic string) url.Values {
	query := url.Values{"topic": {topic}, "tag": o.Tags}
	set(query, "ttl", o.TTL)
	set(query, "local", o.Local)
	set(query, "replicas", o.Replicas)
	set(query, "timeout", o.Timeout)
	return query
}

// Publish publishes one event, and returns when it is durable.
func (c *Client) Publish(ctx context.Context, topic string, data []byte, options PublishOptions) (hearsay.Receipt, error) {
	return ask[hearsay.Receipt](ctx, c, http.MethodPost, "publish", options.query(topic), bytes.NewReader(data))
}

// Batch is events to publish in one request. The zero value is empty.
type Batch struct {
	frames []byte
	events int
}

// Add appends a copy of data.
func (b *Batch) Add(data []byte) {
	b.frames, b.events = appendFrame(b.frames, frameData, data), b.events+1
}

// Len returns the number of events.
func (b *Batch) Len() int { return b.events }

// Size returns the bytes that it takes in a request, which holds at most 64 MiB.
func (b *Batch) Size() int { return len(b.frames) }

// PublishBatch publishes the batches' events in order, and returns when all are
// durable. If the error is an *Error, it says how far the node got.
func (c *Client) PublishBatch(ctx context.Context, topic string, options PublishOptions, batches ...Batch) error {
	query := options.query(topic)
	query.Set("format", "frames")
	parts := make([]io.Reader, len(batches))
	for i, batch := range batches {
		parts[i] = bytes.NewReader(batch.frames)
	}
	_, err := ask[batchResult](ctx, c, http.MethodPost, "batch", query, io.MultiReader(parts...))
	return err
}

// Request publishes data and returns the first reply. A zero timeout is 10 seconds.
func (c *Client) Request(ctx context.Context, topic string, data []byte, timeout time.Duration) (reply hearsay.Reply, err error) {
	query := url.Values{"topic": {topic}}
	set(query, "timeout", timeout)
	response, err := c.send(ctx, http.MethodPost, "request", query, bytes.NewReader(data))
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	reply.Data, err = io.ReadAll(nodeReader{ctx, response.Body})
	if err != nil {
		return reply, err
	}
	return reply, reply.From.UnmarshalText([]byte(response.Header.Get(fromHeader)))
}
