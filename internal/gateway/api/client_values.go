package api

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/lines"
)

// Event is the part of an event's JSON that the commands read.
type Event struct {
	Topic     string  `json:"topic"`
	Key       string  `json:"key"`
	Deleted   bool    `json:"deleted"`
	Reason    string  `json:"reason"`
	Conflicts []Event `json:"conflicts"`
	Text      string  `json:"data"`
	Binary    []byte  `json:"data_base64"`
}

// Data returns the payload.
func (e *Event) Data() []byte { return append(e.Binary, e.Text...) }

// Put publishes a key's value, and returns when it is durable.
func (c *Client) Put(ctx context.Context, topic string, data []byte, options PublishOptions) (hearsay.Receipt, error) {
	return ask[hearsay.Receipt](ctx, c, http.MethodPut, "value", options.query(topic), bytes.NewReader(data))
}

// Delete is Put for a deletion.
func (c *Client) Delete(ctx context.Context, topic string, options PublishOptions) (hearsay.Receipt, error) {
	return ask[hearsay.Receipt](ctx, c, http.MethodDelete, "value", options.query(topic), nil)
}

// Values lists those that a key or a pattern matches, as JSON. The list ends with a notice that has CaughtUp.
func (c *Client) Values(ctx context.Context, topic, pattern string, onlyConflicts bool) (*Subscription, error) {
	query := url.Values{"topic": {topic}, "key": {pattern}}
	set(query, "conflicts", onlyConflicts)
	response, err := c.send(ctx, http.MethodGet, "values", query, nil) //nolint:bodyclose // by Close
	if err != nil {
		return nil, err
	}
	return &Subscription{client: c, body: response.Body, lines: lines.NewReader(nodeReader{ctx, response.Body}, maxItemBytes)}, nil
}
