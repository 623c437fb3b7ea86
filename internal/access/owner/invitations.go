package owner

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/text/textfile"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

const (
	// invitationsFile holds an invitation a line, after its topic for the reader's sake.
	invitationsFile = "invitations.txt"
	// maxInvitations of those lines fit a file of the data directory.
	maxInvitations = 2048
)

// Join keeps an invitation, and returns its topic.
func (o *Owner) Join(text string) (identity.Topic, error) {
	text, err := textfile.Decode([]byte(text))
	if err != nil {
		return identity.Topic{}, fmt.Errorf("%w: the invitation %w", messages.ErrMalformed, err)
	}
	invitation, err := private.Parse(text)
	if err != nil {
		return identity.Topic{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return invitation.Topic(), o.keep(invitation)
}

// Invitation returns the invitation to a private topic that this node made or joined.
func (o *Owner) Invitation(topic string) (string, error) {
	id, _, err := private.ParseTopic(topic)
	if err != nil {
		return "", err
	}
	if !id.Owned {
		return "", fmt.Errorf("%w: %.80q is a named topic, which is open to all; make a private one with `hearsay topic create --private`", messages.ErrMalformed, topic)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if invitation := o.invitations[id]; invitation != nil {
		return invitation.Reveal(), nil
	}
	if slices.ContainsFunc(o.pubsub.TopicAdverts(id), func(a *messages.TopicAdvert) bool { return a.Private }) {
		return "", fmt.Errorf("%w and this node has no invitation to it; ask a member of %s", router.ErrNoInvitation, id)
	}
	return "", fmt.Errorf("%w: %s is no private topic that this node knows; `hearsay topic list` shows those", messages.ErrUnknownTopic, id)
}

func (o *Owner) keep(invitation *private.Invitation) error {
	all := maps.Clone(o.invitations)
	all[invitation.Topic()] = invitation
	if len(all) > maxInvitations {
		return o.router.Limits().Refuse(limits.Invitations, "the node holds %d invitations; delete a topic, or stop the node and remove lines from %s in its data directory", maxInvitations, invitationsFile)
	}
	if err := o.saveInvitations(all); err != nil {
		return err
	}
	return o.router.AddInvitation(invitation)
}

func (o *Owner) discard(topic identity.Topic) error {
	if o.invitations[topic] == nil {
		return nil
	}
	o.router.RemoveInvitation(topic)
	all := maps.Clone(o.invitations)
	delete(all, topic)
	return o.saveInvitations(all)
}

func (o *Owner) saveInvitations(all map[identity.Topic]*private.Invitation) error {
	if o.dir != nil {
		var lines []string
		for topic, invitation := range all {
			lines = append(lines, topic.String()+" "+invitation.Reveal()+"\n")
		}
		slices.Sort(lines)
		if err := o.dir.WriteFile(invitationsFile, []byte(strings.Join(lines, ""))); err != nil {
			return err
		}
	}
	o.invitations = all
	return nil
}

func (o *Owner) loadInvitations() error {
	raw, err := o.dir.ReadFile(invitationsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return fmt.Errorf("the data directory's %s %w", invitationsFile, err)
	}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		invitation, err := private.Parse(words[len(words)-1])
		if err == nil {
			o.invitations[invitation.Topic()] = invitation
			err = o.router.AddInvitation(invitation)
		}
		if err != nil {
			return fmt.Errorf("restore or remove line %d of the data directory's %s: %w", i+1, invitationsFile, err)
		}
	}
	return nil
}
