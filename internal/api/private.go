package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/hearsay/hearsay/identity"
)

// MaxInvitationBytes is the most that is read of an invitation, with whatever surrounds it.
const MaxInvitationBytes = 4 << 10

type invited struct {
	Invitation string `json:"invitation"`
}

func (s *Server) createPrivateTopic(c *call) (any, error) {
	topic, err := s.node.CreatePrivateTopic(c.ctx(), c.query["tag"]...)
	if err != nil {
		return nil, err
	}
	invitation, err := s.node.Invitation(topic.String())
	return created{topic, invitation}, err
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

// CreatePrivateTopic makes a private topic, and returns it with its invitation.
func (c *Client) CreatePrivateTopic(ctx context.Context, tags []string) (identity.Topic, string, error) {
	result, err := ask[created](ctx, c, http.MethodPost, "topics", url.Values{"tag": tags, "private": {"true"}}, nil)
	return result.Topic, result.Invitation, err
}

// Invitation returns the invitation to a private topic that the node made or joined.
func (c *Client) Invitation(ctx context.Context, topic string) (string, error) {
	result, err := ask[invited](ctx, c, http.MethodGet, "invitation", url.Values{"topic": {topic}}, nil)
	return result.Invitation, err
}

// JoinTopic gives the node an invitation, and returns its topic.
func (c *Client) JoinTopic(ctx context.Context, invitation string) (identity.Topic, error) {
	result, err := ask[created](ctx, c, http.MethodPost, "join", nil, strings.NewReader(invitation))
	return result.Topic, err
}
