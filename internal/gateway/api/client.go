package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/storage/datadir"
)

// ErrLostNode means that the connection broke, so what was asked may or may not have been done.
var ErrLostNode = errors.New("lost the connection to the node")

// Client calls one node's API over a trusted connection. A refusal is an *Error.
// Its methods are safe for concurrent use.
type Client struct{ transport *http.Transport }

// NewClient returns a client of the node that runs on a data directory. It connects on first use.
func NewClient(dir string) *Client {
	return newClient(func(ctx context.Context) (net.Conn, error) { return datadir.DialSocket(ctx, dir) })
}

// dialError marks a request that was never sent.
type dialError struct{ error }

func newClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{&http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if err != nil {
				return nil, dialError{err}
			}
			return conn, nil
		},
		DisableCompression: true, ReadBufferSize: streamBuffer, WriteBufferSize: streamBuffer, IdleConnTimeout: bodyIdleTimeout,
	}}
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// send returns a response of success, whose body the caller closes.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+prefix+path+"?"+query.Encode(), body)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if unsent, ok := errors.AsType[dialError](err); ok {
		return nil, unsent.error
	} else if err != nil {
		return nil, lost(ctx, err)
	} else if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	var refusal errorBody
	if json.NewDecoder(response.Body).Decode(&refusal) != nil || refusal.Error == nil {
		return nil, fmt.Errorf("the node answered %q; check that it is the same version as this command", response.Status)
	}
	return nil, refusal.Error
}

func lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w (%s); check that it is still running, and whether its status names a limit", ErrLostNode, err.Error())
}

// ask makes a request whose answer is JSON.
func ask[T any](ctx context.Context, c *Client, method, path string, query url.Values, body io.Reader) (result T, err error) {
	response, err := c.send(ctx, method, path, query, body)
	if err != nil {
		return result, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return result, lost(ctx, err)
	}
	return result, json.Unmarshal(text, &result)
}

func (c *Client) do(ctx context.Context, method, path string, query url.Values) error {
	_, err := ask[done](ctx, c, method, path, query, nil)
	return err
}

// set adds a parameter unless its value is zero.
func set[T comparable](query url.Values, name string, value T) {
	var zero T
	if value != zero {
		query.Set(name, fmt.Sprint(value))
	}
}

// Status returns a snapshot of the node.
func (c *Client) Status(ctx context.Context) (hearsay.Status, error) {
	return ask[hearsay.Status](ctx, c, http.MethodGet, "status", nil, nil)
}

// StatusExcerpt returns a snapshot with only some topics. A node of an earlier release gives them all.
func (c *Client) StatusExcerpt(ctx context.Context, e Excerpt) (Status, error) {
	status, err := ask[Status](ctx, c, http.MethodGet, "status", e.query(), nil)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "invalid" {
		return ask[Status](ctx, c, http.MethodGet, "status", nil, nil)
	}
	return status, err
}

func (e Excerpt) query() url.Values {
	query := url.Values{"max_topics": {fmt.Sprint(e.Most)}}
	set(query, "contains", e.Contains)
	set(query, "include", e.Include)
	return query
}

// Peers lists the node's peers.
func (c *Client) Peers(ctx context.Context) (PeerList, error) {
	return ask[PeerList](ctx, c, http.MethodGet, "peers", nil, nil)
}

// AddPeer makes the node dial an address until it stops.
func (c *Client) AddPeer(ctx context.Context, addr string) error {
	return c.do(ctx, http.MethodPost, "peers", url.Values{"addr": {addr}})
}

// RemovePeer disconnects a peer and stops dialling it.
func (c *Client) RemovePeer(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, "peers", url.Values{"id": {id}})
}

// Durables lists the durable readers.
func (c *Client) Durables(ctx context.Context) (DurableList, error) {
	return ask[DurableList](ctx, c, http.MethodGet, "durables", nil, nil)
}

// RemoveDurable forgets a durable reader.
func (c *Client) RemoveDurable(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, "durables", url.Values{"name": {name}})
}

// nodeReader explains a response that breaks off.
type nodeReader struct {
	ctx  context.Context
	body io.Reader
}

func (r nodeReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = lost(r.ctx, err)
	}
	return n, err
}
