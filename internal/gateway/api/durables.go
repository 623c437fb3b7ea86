package api

import "github.com/hearsay/hearsay"

// DurableList is the node's durable readers.
type DurableList struct {
	Durables []hearsay.DurableReader `json:"durables"`
}

func (s *Server) durables(*call) (any, error) { return DurableList{s.node.Durables()}, nil }

func (s *Server) removeDurable(c *call) (any, error) {
	name := c.required("name")
	if c.err != nil {
		return nil, c.err
	}
	return done{}, awaitHandover(c.ctx(), HandoverWait, func() error { return s.node.RemoveDurable(c.ctx(), name) })
}
