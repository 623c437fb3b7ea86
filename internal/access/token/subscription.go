package token

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/internal/local/delivery"
)

// Confine refuses a subscription that could deliver anything beyond the scope. Otherwise it changes
// the options to those that the node must be given, and returns the topics likewise.
//
// A subscription that names no keys gets those that the token is limited to. Its readers' names become the token's own.
func (t *Token) Confine(topics []string, o *delivery.Options) ([]string, error) {
	keys, err := t.confineKeys(topics, o.Keys)
	if err != nil {
		return nil, err
	}
	if o.Queue != "" && !slices.Contains(t.Queues, o.Queue) {
		return nil, t.Refuse("work on the queue %.80q; use one that was made with --queue for it", o.Queue)
	}
	if o.DeadLetter != "" {
		if err := t.checkDeadLetter(o.DeadLetter, keys); err != nil {
			return nil, err
		}
	}
	o.Keys = keys
	if o.Durable+o.Group+o.Queue == "" {
		o.Name = cmp.Or(o.Name, "sub") // so that status shows whose it is
	}
	o.Name, o.Durable, o.Group = t.Reader(o.Name), t.Reader(o.Durable), t.Reader(o.Group)
	if len(o.Tags)+len(o.Publishers) > 0 && slices.Contains(topics, ">") { // which would take in owned topics
		topics = append(slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return topic == ">" }), "*", "*.>")
	}
	return topics, nil
}

func (t *Token) confineKeys(topics, asked []string) (keys []string, err error) {
	keys = asked
	for i, topic := range topics {
		right, err := t.Reading(topic)
		if err != nil {
			return nil, err
		}
		for _, key := range asked {
			if err := right.Check(key); err != nil {
				return nil, err
			}
		}
		switch {
		case len(asked) > 0:
		case i == 0:
			keys = right.Keys()
		case !slices.Equal(keys, right.keys): // a subscription has one list of keys for all its topics
			return nil, t.Refuse("read the same keys of %.80q as of %.80q; subscribe to each apart, or name keys that it may read of both", topic, topics[0])
		}
	}
	return keys, nil
}

// checkDeadLetter needs the right to publish whatever can be read, since a dead letter keeps its job's key.
func (t *Token) checkDeadLetter(topic string, keys []string) error {
	right, err := t.Publishing(topic)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return right.Check("")
	}
	for _, key := range keys {
		if err := right.Check(key); err != nil {
			return err
		}
	}
	return nil
}
