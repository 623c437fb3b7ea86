package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ErrBadTicket means that a ticket is not, or is no longer, good for what it is shown for.
var ErrBadTicket = errors.New("the ticket is refused")

// Tickets signs and checks tickets. One stands in for a token, for one purpose and until a time, and ends with
// that token. The node keeps nothing for it. A nil Token stands for the owner, whose rights have no limit.
//
// A ticket is its signature, its expiry and its token's name, joined by dots.
type Tickets struct {
	store *Store
	key   []byte
}

// Tickets returns a signer whose tickets all end if the owner's secret changes.
func (s *Store) Tickets(ownerSecret string) *Tickets {
	mac := hmac.New(sha256.New, s.ticketKey)
	mac.Write([]byte(ownerSecret))
	return &Tickets{s, mac.Sum(nil)}
}

// Issue returns a first ticket, which still holds after a restart.
func (ts *Tickets) Issue(t *Token, purpose string, expires time.Time) (string, error) {
	if err := ts.store.saveTicketKey(); err != nil {
		return "", err
	}
	return ts.Renew(t, purpose, expires), nil
}

// Renew is Issue for a client whose earlier ticket has been checked.
func (ts *Tickets) Renew(t *Token, purpose string, expires time.Time) string {
	var of stored
	if t != nil {
		of = t.stored
	}
	rest := strconv.FormatInt(expires.Unix(), 10) + "." + of.Name
	mac := hmac.New(sha256.New, ts.key)
	_, _ = fmt.Fprintf(mac, "%s %x %s", rest, of.Hash, purpose) // the hash tells a token from a later one of its name
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18]) + "." + rest
}

// Check returns a ticket's token. It fails with ErrBadTicket, or as Token.Err does.
func (ts *Tickets) Check(ticket, purpose string) (*Token, error) {
	_, rest, _ := strings.Cut(ticket, ".")
	number, name, _ := strings.Cut(rest, ".")
	seconds, _ := strconv.ParseInt(number, 10, 64) // any other spelling fails the comparison
	t, expires := ts.store.Named(name), time.Unix(seconds, 0)
	var why string
	switch {
	case !hmac.Equal([]byte(ticket), []byte(ts.Renew(t, purpose, expires))):
		why = "it was made for something else, or its token has been revoked"
	case !time.Now().Before(expires):
		why = "it has expired"
	case t == nil:
		return nil, nil
	default:
		return ts.store.admit(t)
	}
	ts.store.unauthorized.Add(1)
	return nil, fmt.Errorf("%w: %s; ask for a new one", ErrBadTicket, why)
}
