package api

import "github.com/hearsay/hearsay"

// DurableList is the node's durable readers.
type DurableList struct {
	Durables []hearsay.DurableReader `json:"durables"`
}

func handleDurables(c *call) (any, error) { return DurableList{c.ownDurables(c.node.Durables())}, nil }

func handleRemoveDurable(c *call, name string) (any, error) {
	if c.token != nil {
		name = c.token.Reader(name)
	}
	return done{}, awaitHandover(c.ctx(), HandoverWait, func() error { return c.node.RemoveDurable(c.ctx(), name) })
}
