package api

import "github.com/hearsay/hearsay/internal/access/token"

// TokenList is the node's scoped tokens.
type TokenList struct {
	Tokens []token.Info `json:"tokens"`
}

// NewToken is the only response that has a token's secret.
type NewToken struct {
	Token  token.Info `json:"token"`
	Secret string     `json:"secret"`
}

func handleTokens(c *call) (any, error) { return TokenList{c.tokens.List()}, nil }

func handleCreateToken(c *call) (any, error) {
	name, lifetime := c.required("name"), c.duration("expires")
	if c.err != nil {
		return nil, c.err
	}
	info, secret, err := c.tokens.Create(name, token.Scope{Publish: c.query["publish"], Subscribe: c.query["subscribe"], Queues: c.query["queue"]}, lifetime)
	return NewToken{info, secret}, err
}

func handleRevokeToken(c *call, name string) (any, error) { return done{}, c.tokens.Revoke(name) }
