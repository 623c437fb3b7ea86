package hearsay_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

func TestOwnedTopicFromCreationToDeletion(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	owner := open(t, dir)
	id, err := owner.CreateTopic(within(t), hearsay.TopicTags("ledger"))
	check(t, err)
	topic := id.String()
	owner.publish(topic, "opening")
	check(t, owner.Close())

	owner = open(t, dir)
	equal(t, "the list", owner.Topics(), []hearsay.Topic{{
		ID: id, Mine: true, Tags: []string{"ledger"}, Publishers: []identity.Engine{owner.PublisherID()}, Revoked: []identity.Engine{},
	}})
	guest := owner.peer()
	here, there := owner.subscribe(topic, hearsay.FromStart()), guest.subscribe(topic, hearsay.FromStart())
	_, err = guest.Publish(within(t), topic, []byte("uninvited"))
	refused(t, err, hearsay.ErrNotGranted, "hearsay topic grant "+topic+" "+guest.PublisherID().String())
	refused(t, guest.Grant(within(t), topic, guest.PublisherID()), hearsay.ErrNotOwner)
	refused(t, owner.Grant(within(t), "chat", guest.PublisherID()), hearsay.ErrNotOwner, "named topic")

	check(t, owner.Grant(within(t), topic, guest.PublisherID()))
	guest.publish(topic, "invited")
	here.expect("opening", "invited")
	there.expect("opening", "invited")

	check(t, owner.Revoke(within(t), topic, guest.PublisherID(), 1))
	eventually(t, "the guest has heard", func() bool { return len(guest.Topics()[0].Revoked) == 1 })
	_, err = guest.Publish(within(t), topic, []byte("revoked"))
	refused(t, err, hearsay.ErrNotGranted, "revoked")
	refused(t, owner.Grant(within(t), topic, guest.PublisherID()), hearsay.ErrNotGranted, "final")

	several := owner.subscribe(topic, hearsay.Also("chat"))
	check(t, owner.DeleteTopic(within(t), topic))
	for _, sub := range []reader{here, there, several} {
		_, err := sub.Next(within(t))
		refused(t, err, hearsay.ErrTopicDeleted, topic)
	}
	refused(t, here.Err(), hearsay.ErrTopicDeleted)
	refused(t, there.Err(), hearsay.ErrTopicDeleted)
	equal(t, "the list", owner.Topics(), []hearsay.Topic{})
	owner.publish("chat", "still here")
	several.expect("still here")
	_, err = owner.Publish(within(t), topic, nil)
	refused(t, err, hearsay.ErrTopicDeleted)
}

func TestDeletingAgainDestroysAKeyThatACrashLeft(t *testing.T) {
	dir, keys := t.TempDir(), t.TempDir()
	n := open(t, hearsay.Dir(dir))
	id, err := n.CreateTopic(within(t))
	check(t, err)
	check(t, os.CopyFS(keys, os.DirFS(filepath.Join(dir, "keys"))))
	check(t, n.DeleteTopic(within(t), id.String()))
	check(t, n.Close())
	left, err := filepath.Glob(filepath.Join(keys, "topic-*"))
	check(t, err)
	key := filepath.Join(dir, "keys", filepath.Base(left[0]))
	check(t, os.Chmod(left[0], 0o600))
	check(t, os.Rename(left[0], key))
	check(t, open(t, hearsay.Dir(dir)).DeleteTopic(within(t), id.String()))
	_, err = os.Stat(key)
	refused(t, err, os.ErrNotExist)
}

func TestTagsAddUpAndSurviveARestart(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	n := open(t, dir)
	n.publish("a", "", hearsay.Tags("red"))
	check(t, n.Close())
	n = open(t, dir)
	n.publish("a", "")
	n.publish("a", "", hearsay.Tags("blue"))
	equal(t, "tags", n.Topics()[0].Tags, []string{"blue", "red"})

	var publishing sync.WaitGroup
	for _, tag := range numbers(0, 6) {
		publishing.Go(func() {
			if _, err := n.Publish(t.Context(), "a", nil, hearsay.Tags(tag)); err != nil {
				t.Error(err)
			}
		})
	}
	publishing.Wait()
	equal(t, "tags added at once", n.Topics()[0].Tags, append(numbers(0, 6), "blue", "red"))
	_, err := n.Publish(t.Context(), "a", nil, hearsay.Tags("ninth"))
	refused(t, err, hearsay.ErrTooLarge, "tags")
}
