package integration

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

func TestStrangerIsRefusedAndLearnsNoTopic(t *testing.T) {
	t.Parallel()
	friend, secret := identity.NewKey(), hearsay.Secret([]byte("the network's secret"))
	for name, c := range map[string]struct{ node, friend, stranger hearsay.Option }{
		"not on the allow-list": {hearsay.Allow(friend.Node()), hearsay.Keys(friend, identity.Key{}), hearsay.Discover()},
		"no secret":             {secret, secret, hearsay.Discover()},
		"another secret":        {secret, secret, hearsay.Secret([]byte("some other secret"))},
		"another network":       {hearsay.Network("ours"), hearsay.Network("ours"), hearsay.Network("theirs")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := realOpen(t, c.node)
			node.publish("plans", "before")
			stranger := node.peer(c.stranger)
			outside := stranger.subscribe("plans", hearsay.FromStart())
			stranger.publish("graffiti", "hello")
			eventually(t, "the stranger is told", func() bool { return stranger.link(node).LastError != "" })
			inside := node.peer(c.friend).subscribe(">", hearsay.FromStart())
			node.publish("plans", "after")
			inside.expect("before", "after")
			if stranger.link(node).Connected || stranger.Status().Nodes != 1 || outside.More() || len(stranger.Topics()) != 1 || len(node.Topics()) != 1 {
				t.Errorf("the stranger has %+v and knows %+v; the node knows %+v", stranger.Status(), stranger.Topics(), node.Topics())
			}
		})
	}
}

// realHolds reports whether any file under dir holds text.
func realHolds(t *testing.T, dir, text string) (found bool) {
	noError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		found = found || bytes.Contains(content, []byte(text))
		return err
	}))
	return found
}

func TestRelayHoldsNoPlaintextOfAPrivateTopic(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	relay := realOpen(t, hearsay.Dir(dir))
	owner, guest := relay.peer(), relay.peer()
	id, err := owner.CreateTopic(t.Context(), hearsay.Private())
	noError(t, err)
	invitation, err := owner.Invitation(id.String())
	noError(t, err)

	// Random text, because the store could hide other text by compressing it.
	public, secret, protocol := rand.Text(), rand.Text(), rand.Text()
	_, err = owner.Publish(within(t), "open", []byte(public), hearsay.Replicas(1, patience))
	noError(t, err)
	_, err = owner.Publish(within(t), id.String(), []byte(secret), hearsay.Protocol(protocol, 1), hearsay.Replicas(1, patience))
	noError(t, err)
	noError(t, owner.Close())

	_, err = guest.JoinTopic(invitation)
	noError(t, err)
	sealed := guest.subscribe(id.String(), hearsay.FromStart()).expect(secret).Signed().Body.Body // only the relay has it now
	_, err = relay.Subscribe(t.Context(), id.String())
	realRefused(t, err, hearsay.ErrNoInvitation)
	noError(t, relay.Close())
	for text, want := range map[string]bool{public: true, string(sealed): true, secret: false, protocol: false, invitation[len(invitation)-40:]: false} {
		if realHolds(t, dir, text) != want {
			t.Errorf("whether the relay's directory holds %q is not %v", text, want)
		}
	}
}

// realOwned returns a line of three nodes, and a topic of the first on which the last may publish.
func realOwned(t *testing.T, last ...hearsay.Option) (owner, middle, guest realNode, topic string) {
	owner = realOpen(t)
	middle = owner.peer()
	guest = middle.peer(last...)
	id, err := owner.CreateTopic(t.Context())
	noError(t, err)
	noError(t, owner.Grant(t.Context(), id.String(), guest.PublisherID()))
	eventually(t, "the grant has come", func() bool {
		return slices.ContainsFunc(guest.Topics(), func(t hearsay.Topic) bool { return slices.Contains(t.Publishers, guest.PublisherID()) })
	})
	return owner, middle, guest, id.String()
}

func TestRevocationHoldsAgainstAPublisherThatWasAway(t *testing.T) {
	t.Parallel()
	dir := hearsay.Dir(t.TempDir())
	owner, middle, guest, topic := realOwned(t, dir)
	reader := owner.subscribe(topic)
	guest.publish(topic, "stands")
	reader.expect("stands")
	noError(t, guest.Close())
	noError(t, owner.Revoke(t.Context(), topic, guest.PublisherID(), 1))

	// It comes back with its old grant, and an event that it signed in ignorance.
	guest = realOpen(t, dir)
	guest.publish(topic, "falls")
	noError(t, guest.AddPeer(middle.Addrs()[0]))
	late := guest.peer()
	for _, node := range []realNode{owner, middle, guest, late} {
		eventually(t, "the node has heard", func() bool { topics := node.Topics(); return len(topics) == 1 && len(topics[0].Revoked) == 1 })
	}
	_, err := guest.Publish(t.Context(), topic, nil)
	realRefused(t, err, hearsay.ErrNotGranted)
	owner.publish(topic, "goes on")
	reader.expect("goes on")
	for _, node := range []realNode{owner, middle, guest, late} {
		var read []string
		for event, err := range node.subscribe(topic, hearsay.FromStart()).Events(within(t)) {
			if gap, ok := errors.AsType[*hearsay.GapError](err); ok && gap.Reason == messages.GapRevoked {
				continue
			}
			noError(t, err)
			if read = append(read, string(event.Data)); len(read) == 2 {
				break
			}
		}
		if !slices.Equal(read, []string{"stands", "goes on"}) {
			t.Errorf("a node reads %q", read)
		}
	}
}

func TestDeletionHoldsAgainstANodeThatWasAway(t *testing.T) {
	t.Parallel()
	dir := hearsay.Dir(t.TempDir())
	owner, middle, guest, topic := realOwned(t, dir)
	reader := middle.subscribe(topic)
	guest.publish(topic, "last words")
	reader.expect("last words")
	noError(t, guest.Close())
	noError(t, owner.DeleteTopic(t.Context(), topic))
	_, err := reader.Next(within(t))
	realRefused(t, err, hearsay.ErrTopicDeleted)
	noError(t, owner.Close())

	guest = realOpen(t, dir)
	reader = guest.subscribe(topic)
	noError(t, guest.AddPeer(middle.Addrs()[0])) // and it offers its old grant
	_, err = reader.Next(within(t))
	realRefused(t, err, hearsay.ErrTopicDeleted)
	for _, node := range []realNode{guest, middle} {
		_, err = node.Publish(t.Context(), topic, nil)
		realRefused(t, err, hearsay.ErrTopicDeleted)
		if topics := node.Topics(); len(topics) > 0 {
			t.Errorf("a node lists %+v", topics)
		}
	}
}
