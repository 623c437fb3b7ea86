package api

import "github.com/hearsay/hearsay"

// DurableList is the node's durable readers.
type DurableList struct {
	Durables []hearsay.DurableReader `json:"durables"`
}

func handleDurables(c *call) (any, error) { return DurableList{c.node.Durables()}, nil }

func handleRemoveDurable(c *call) (any, error) {
	name := c.required("name")
	if c.err != nil {
		return nil, c.err
	}
	return done{}, awaitHandover(c.ctx(), HandoverWait, func() error { return c.node.RemoveDurable(c.ctx(), name) })
}
