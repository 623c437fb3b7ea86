// Package token is the tokens of a node's clients: their store, what each may do, and when it ends.
// It knows no protocol, so every gateway applies the same rules.
//
// A gateway gets a [Token] from [Store.Authenticate], asks it before each operation, and ends the
// client's work when [Token.Context] ends. A token that has ended allows nothing.
//
// The store keeps only the SHA-256 of a secret. A secret has 130 random bits, so a slow hash would add nothing.
package token

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// The reasons for a refusal.
var (
	ErrWrongSecret = errors.New("the token is wrong, or has been revoked")
	ErrRevoked     = errors.New("the token has been revoked")
	ErrExpired     = errors.New("the token has expired")
	ErrOutOfScope  = errors.New("out of scope")
)

// clockCheck is the longest that an open stream can miss a jump of the clock, which timers do not follow.
const clockCheck = time.Minute

// Info is all that is shown of a token.
type Info struct {
	Name string `json:"name"`
	Scope
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Expired bool      `json:"expired,omitempty"`
	// LastUsed, and Refused for being out of scope, go back to the node's start.
	LastUsed time.Time `json:"last_used,omitzero"`
	Refused  uint64    `json:"refused"`
}

// Token is one client's rights. It is safe for concurrent use.
type Token struct {
	stored
	publish, subscribe []rule
	store              *Store

	ctx context.Context
	end context.CancelCauseFunc
	// revoked keeps it out of the file, also if it had ended before by expiring.
	revoked  atomic.Bool
	expiry   atomic.Pointer[time.Timer]
	lastUsed atomic.Int64
	refused  atomic.Uint64
}

func newToken(store *Store, r stored) (t *Token, err error) {
	if err := checkName(r.Name); err != nil {
		return nil, err
	}
	t = &Token{stored: r, store: store}
	t.publish, t.subscribe, err = t.parse()
	if err != nil {
		return nil, err
	}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	return t, nil
}

// Context ends before Revoke returns, or when the token expires. Its cause is what Err returns.
func (t *Token) Context() context.Context { return t.ctx }

// Err returns nil while the token holds, and then an error that wraps ErrRevoked or ErrExpired.
func (t *Token) Err() error {
	if t.ctx.Err() == nil && !t.Expires.IsZero() && !time.Now().Before(t.Expires) {
		t.end(fmt.Errorf("%w, at %s; ask the node's operator for a new one", ErrExpired, t.Expires.Format(time.RFC3339)))
	}
	return context.Cause(t.ctx)
}

func (t *Token) watchExpiry() {
	if t.Err() == nil && !t.Expires.IsZero() && !t.store.closed.Load() {
		t.expiry.Store(time.AfterFunc(min(time.Until(t.Expires), clockCheck), t.watchExpiry))
	}
}

func (t *Token) stopWatching() {
	if timer := t.expiry.Load(); timer != nil {
		timer.Stop()
	}
}

// Refuse counts and returns the refusal of something that the token may not do. The text goes on from "may not".
func (t *Token) Refuse(format string, args ...any) error {
	t.refused.Add(1)
	t.store.outOfScope.Add(1)
	return fmt.Errorf("%w: the token %s may not %s", ErrOutOfScope, t.Name, fmt.Sprintf(format, args...))
}

func (t *Token) info() Info {
	info := Info{Name: t.Name, Scope: t.Scope, Created: t.Created, Expires: t.Expires, Expired: errors.Is(t.Err(), ErrExpired), Refused: t.refused.Load()}
	if at := t.lastUsed.Load(); at != 0 {
		info.LastUsed = time.Unix(at, 0).UTC()
	}
	return info
}
