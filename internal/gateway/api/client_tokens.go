package api

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/hearsay/hearsay/internal/access/token"
)

// Tokens lists the scoped tokens.
func (c *Client) Tokens(ctx context.Context) (TokenList, error) {
	return ask[TokenList](ctx, c, http.MethodGet, "tokens", nil, nil)
}

// CreateToken makes a token that lasts for a lifetime, or for ever if that is 0.
func (c *Client) CreateToken(ctx context.Context, name string, scope token.Scope, lifetime time.Duration) (NewToken, error) {
	query := url.Values{"name": {name}, "publish": scope.Publish, "subscribe": scope.Subscribe, "queue": scope.Queues}
	set(query, "expires", lifetime)
	return ask[NewToken](ctx, c, http.MethodPost, "tokens", query, nil)
}

// RevokeToken ends a token, and its streams.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, "tokens", url.Values{"name": {name}})
}
