package wire

import (
	"fmt"

	"github.com/hearsay/hearsay/messages"
)

// CheckScope returns an error unless a request's scope is ScopeAny or ScopeLocal, the two that are supported.
func CheckScope(scope messages.Scope) error {
	switch scope {
	case messages.ScopeAny, messages.ScopeLocal:
		return nil
	case messages.ScopeDomain:
		return &messages.UnsupportedError{Feature: "Domain routing"}
	}
	return fmt.Errorf("%w: unknown scope %d; use ScopeAny or ScopeLocal", messages.ErrMalformed, scope)
}
