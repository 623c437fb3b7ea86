package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/hearsay/hearsay"
)

// Nodes lists the nodes that the node has known.
func (c *Client) Nodes(ctx context.Context) (NodeList, error) {
	return ask[NodeList](ctx, c, http.MethodGet, "nodes", nil, nil)
}

// ForgetNode retires an offline node, given its name or ID.
func (c *Client) ForgetNode(ctx context.Context, node string) error {
	return c.do(ctx, http.MethodDelete, "nodes", url.Values{"node": {node}})
}

// WatchNodes calls visit with each known node, and then with each change, until that fails, ctx ends or the node goes.
func (c *Client) WatchNodes(ctx context.Context, visit func(hearsay.KnownNode) error) error {
	response, err := c.send(ctx, http.MethodGet, "nodes/watch", nil, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	for lines := json.NewDecoder(response.Body); ; {
		var node hearsay.KnownNode
		if err := lines.Decode(&node); err != nil {
			return lost(ctx, err)
		}
		if err := visit(node); err != nil {
			return err
		}
	}
}
