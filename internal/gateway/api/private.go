package api

// MaxInvitationBytes is the most that is read of an invitation, with whatever surrounds it.
const MaxInvitationBytes = 4 << 10

type invited struct {
	Invitation string `json:"invitation"`
}

func handleInvitation(c *call, topic string) (any, error) {
	invitation, err := c.node.Invitation(topic)
	return invited{invitation}, err
}

// handleJoinTopic takes the invitation as its body, since proxies log queries.
func handleJoinTopic(c *call) (any, error) {
	text, err := c.wholeBody(MaxInvitationBytes, "an invitation")
	if err != nil {
		return nil, err
	}
	topic, err := c.node.JoinTopic(string(text))
	return created{Topic: topic}, err
}
