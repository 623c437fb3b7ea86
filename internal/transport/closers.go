package transport

import (
	"errors"
	"slices"
)

// closers is a stack of things to release.
type closers []func() error

func (c *closers) add(release func() error) { *c = append(*c, release) }

// closeAll releases everything, last first, and returns cause with any new errors.
func (c *closers) closeAll(cause error) error {
	for _, release := range slices.Backward(*c) {
		if err := release(); err != nil {
			cause = errors.Join(cause, err)
		}
	}
	*c = nil
	return cause
}
