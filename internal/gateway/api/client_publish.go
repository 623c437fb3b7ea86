package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hearsay/hearsay"
)

// PublishOptions are those of package hearsay. Timeout bounds the wait for Replicas and Copies.
type PublishOptions struct {
	Tags     []string
	TTL      time.Duration
	Local    bool
	Replicas int
	Copies   int
	Timeout  time.Duration
	Key      string
	Headers  map[string]string
	// Dedupe is the ID of an event, or of a series in which a batch starts with event First.
	Dedupe string
	First  uint64
}

func (o PublishOptions) query(topic string) url.Values {
	query := url.Values{"topic": {topic}, "tag": o.Tags, "header": headerPairs(o.Headers)}
	set(query, "key", o.Key)
	set(query, "dedupe", o.Dedupe)
	set(query, "first", o.First)
	set(query, "ttl", o.TTL)
	set(query, "local", o.Local)
	set(query, "replicas", o.Replicas)
	set(query, "copies", o.Copies)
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

// PublishBatch publishes the batches' events in order, and returns when all are durable.
// If the error is an *Error, it says how far the node got.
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

// Request publishes data and returns the first reply. Of the options it takes Key, Headers and Timeout, for which zero is 10 seconds.
func (c *Client) Request(ctx context.Context, topic string, data []byte, options PublishOptions) (reply hearsay.Reply, err error) {
	response, err := c.send(ctx, http.MethodPost, "request", options.query(topic), bytes.NewReader(data))
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	reply.Data, err = io.ReadAll(nodeReader{ctx, response.Body})
	if err != nil {
		return reply, err
	}
	reply.Headers, err = replyHeaders(response.Header.Values(replyHeader))
	return reply, errors.Join(err, reply.From.UnmarshalText([]byte(response.Header.Get(fromHeader))))
}
