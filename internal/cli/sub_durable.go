package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// warnOfDurable says where an existing durable reader makes this subscription differ
// from what its flags suggest.
func (s *sub) warnOfDurable(ctx context.Context, client *api.Client) {
	o := &s.options
	name := cmp.Or(o.Durable, o.Group)
	if name == "" {
		return
	}
	list, _ := client.Durables(ctx) // subscribing meets the same error, and reports it
	i := slices.IndexFunc(list.Durables, func(d hearsay.DurableReader) bool { return d.Name == name })
	if i < 0 {
		return
	}
	d := list.Durables[i]
	if o.Durable == "" {
		s.warnf("this group does not read what waits for the durable reader %q; for that, add --durable with the same name", name)
		return
	}
	if o.From != "" || o.After != "" {
		s.sayf("%q goes on from its position; --from and --after apply only to topics that are new to it", name)
	}
	for _, t := range d.Topics {
		if len(d.Patterns) == 0 && !slices.Contains(o.Topics, t.Topic) && !slices.Contains(o.Topics, t.TopicID.String()) {
			s.sayf("%q also keeps a position on %s, which is not read now; `hearsay durable remove` forgets them all", name, t.Topic)
			break
		}
	}
}
