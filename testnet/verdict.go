package testnet

import (
	"context"
	"errors"

	"github.com/hearsay/hearsay/testnet/check"
)

// Verdict is what the checker makes of the history so far.
type Verdict struct {
	check.Totals
	// Broken lists the first promises that were broken. It should always be empty.
	Broken check.Violations `json:"broken"`
	// Missing says what open subscriptions have yet to read, and workers to finish. It should become empty once faults end.
	Missing check.Violations `json:"missing"`
}

// Verdict returns the checker's verdict. Its lists are never nil.
func (n *Network) Verdict() Verdict {
	v := Verdict{Broken: check.Violations{}, Missing: check.Violations{}}
	errors.As(n.history.Safe(), &v.Broken)
	errors.As(n.history.Complete(), &v.Missing)
	v.Totals = n.history.Totals()
	return v
}

// Settle waits until every open subscription has read all that is due to it, and workers have finished
// theirs, so something must be reading each. It heals nothing. The error wraps check.Violations:
// the promises that were broken, or else what was missing when ctx ended.
func (n *Network) Settle(ctx context.Context) error {
	missing := poll(ctx, func() error {
		if n.history.Totals().Violations > 0 {
			return nil
		}
		return n.history.Complete()
	})
	if err := n.history.Safe(); err != nil {
		return err
	}
	return missing
}
