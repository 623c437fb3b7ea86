package protocol

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/values"
)

// Values is the tables of values of all topics.
type Values struct {
	topics *topics
	shared values.Shared
}

// SetSecret takes a private topic's secret or, given nil, forgets it.
func (v *Values) SetSecret(id identity.Topic, secret *private.Invitation) {
	v.shared.Secrets[id] = secret
	if secret == nil {
		delete(v.shared.Secrets, id)
	}
	if t := v.topics.get(id); t != nil {
		t.Touch()
	}
}

// Want has the node follow a topic for its values. It returns the keeper of those, and the end of the durable log, for its View.
func (v *Values) Want(id identity.Topic) (*values.Keeper, uint64, error) {
	k, err := v.own(id)
	if err != nil {
		return nil, 0, err
	}
	k.Want()
	return k, k.Topic.Log.Synced, nil
}

// Held is Want without following. It returns nil for a topic that the node does not have or has not loaded, which has no table.
func (v *Values) Held(id identity.Topic) (*values.Keeper, uint64) {
	if t := v.topics.get(id); t != nil {
		return &t.values, t.Log.Synced
	}
	return nil, 0
}

// Import merges versions from a file, and calls done once they are stored.
func (v *Values) Import(id identity.Topic, versions []*pb.Versions_Version, covered []wire.Covered, done func(error)) error {
	k, err := v.own(id)
	if err == nil {
		err = k.Topic.Env.Storage.Health()
	}
	if err == nil {
		k.Import(versions, covered, done)
	}
	return err
}

func (v *Values) own(id identity.Topic) (*values.Keeper, error) {
	if v.topics.node.env.Stopped {
		return nil, engine.ErrClosed
	}
	t, err := v.topics.forOwnUse(id, toRead)
	if err != nil {
		return nil, err
	}
	return &t.values, nil
}
