package api

import (
	"io"
)

// MaxInvitationBytes is the most that is read of an invitation, with whatever surrounds it.
const MaxInvitationBytes = 4 << 10

type invited struct {
	Invitation string `json:"invitation"`
}

func (s *Server) invitation(c *call) (any, error) {
	topic := c.required("topic")
	if c.err != nil {
		return nil, c.err
	}
	invitation, err := s.node.Invitation(topic)
	return invited{invitation}, err
}

// joinTopic takes the invitation as its body, since proxies log queries.
func (s *Server) joinTopic(c *call) (any, error) {
	in, err := c.body(MaxInvitationBytes, "an invitation")
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	topic, err := s.node.JoinTopic(string(text))
	return created{Topic: topic}, err
}
