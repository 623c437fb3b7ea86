package delivery

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/messages"
)

func (r *Registry) joinGroup(in *inbox, selectors []match.Selector, o Options) (*Subscription, error) {
	g := in.options
	sameTopics := len(selectors) == len(in.selection.selectors)
	for _, s := range selectors {
		sameTopics = sameTopics && slices.ContainsFunc(in.selection.selectors, s.Same)
	}
	var differs string
	switch {
	case o.Queue != g.Queue:
		return nil, fmt.Errorf("%w: %.80q is in use both as a queue and as a group; choose another name", messages.ErrMalformed, g.Group)
	case o.Durable != g.Durable:
		return nil, fmt.Errorf("%w: the group %.80q has the durable name %q, and this reader %q; give the same, or name another group",
			messages.ErrMalformed, g.Group, g.Durable, o.Durable)
	case o.Unordered != g.Unordered:
		differs = "is not of the same kind, since only one is a shared subscription of MQTT"
	case !sameTopics:
		differs = fmt.Sprintf("reads %q", match.Texts(in.selection.selectors))
	case !slices.Equal(o.Tags, g.Tags):
		differs = fmt.Sprintf("reads the tags %q", g.Tags)
	case !slices.Equal(o.Keys, g.Keys):
		differs = fmt.Sprintf("reads the keys %q", g.Keys)
	case !slices.Equal(o.Publishers, g.Publishers):
		differs = fmt.Sprintf("reads the publishers %v", g.Publishers)
	case o.MaxAttempts != g.MaxAttempts || o.DeadLetter != g.DeadLetter:
		differs = fmt.Sprintf("has the dead-letter topic %q after %d attempts", g.DeadLetter, g.MaxAttempts)
	case o.SkipOwn != g.SkipOwn || o.Latest != g.Latest || o.Overflow != g.Overflow || o.MaxEvents != g.MaxEvents || o.MaxBytes != g.MaxBytes:
		differs = "has another bound, or another choice of own events or of values"
	default:
		return r.newReader(in, o), nil
	}
	noun := "group"
	if g.Queue != "" {
		noun = "queue"
	}
	return nil, fmt.Errorf("%w: the %s %.80q %s; give the same, or name another %[2]s", messages.ErrMalformed, noun, g.Group, differs)
}
