package delivery

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/messages"
)

// The overflow policies, which router.Overflow describes.
const (
	DropOldest = "drop-oldest"
	RejectNew  = "reject-new"
	Disconnect = "disconnect"
)

const (
	maxNameBytes   = 128
	defaultUnacked = 4096
)

// Options are router.SubscribeOptions, which describes them, and Positions.
type Options struct {
	Name, Durable, Group            string
	Start                           messages.Start
	Tags                            []string
	Publishers                      match.Publishers
	Keys                            match.Keys
	SkipOwn, Observer, Latest       bool
	Overflow                        string
	MaxEvents, MaxBytes, MaxUnacked int
	// Positions replace Start for some of a pattern's topics. Package testnet
	// resumes a pattern with them, since a durable reader cannot have a bound.
	Positions map[identity.Topic]messages.Position
}

func (o *Options) check() error {
	refuse := func(why string, args ...any) error {
		return fmt.Errorf("%w: %s", messages.ErrMalformed, fmt.Sprintf(why, args...))
	}
	for _, name := range []string{o.Name, o.Durable, o.Group} {
		if len(name) > maxNameBytes || !record.IsText(name) {
			return refuse("the name %.80q must be at most %d bytes of UTF-8 with no control characters", name, maxNameBytes)
		}
	}
	for _, tag := range o.Tags {
		if tag == "" || len(tag) > messages.MaxTagBytes || !record.IsText(tag) {
			return refuse("tag %.80q must be 1 to %d bytes of UTF-8 with no control characters", tag, messages.MaxTagBytes)
		}
	}
	bounded := o.Overflow != "" || o.MaxEvents != 0 || o.MaxBytes != 0
	switch {
	case bounded && o.Overflow != DropOldest && o.Overflow != RejectNew && o.Overflow != Disconnect:
		return refuse("the overflow policy is %.40q; choose %s, %s or %s", o.Overflow, DropOldest, RejectNew, Disconnect)
	case bounded && (min(o.MaxEvents, o.MaxBytes) < 0 || max(o.MaxEvents, o.MaxBytes) < 1):
		return refuse("a subscription's bound must be at least 1; leave it out to read losslessly")
	case bounded && o.Durable != "":
		return refuse("a durable reader loses nothing, so it takes no bound; leave out one or the other")
	case o.Observer && (o.Durable != "" || o.Group != ""):
		return refuse("an observer only looks, so it is neither durable nor in a group; leave out one or the other")
	case o.Latest && (o.Durable != "" || o.Start != messages.Start{}):
		return refuse("a reader of the latest values starts with all of them each time, so it is not durable and has no other start; leave out one or the other")
	case o.MaxUnacked < 0:
		return refuse("the most unacknowledged events must be at least 1")
	}
	return nil
}
