package api

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// streamTable holds the open subscriptions, so that other requests can name them.
type streamTable struct {
	most         int
	shortOfFiles bool // most was lowered to fit the limit on open files
	limits       *limits.Tally

	mu   sync.Mutex
	byID map[string]*stream
}

// reserve holds a place for st, which is not found until it is opened.
func (t *streamTable) reserve(id string, st *stream) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byID) < t.most {
		t.byID[id] = st
		return nil
	}
	why := fmt.Sprintf("the node has %d subscriptions open over HTTP; close some, or read several topics in one", t.most)
	if t.shortOfFiles {
		why += ", or " + openfiles.Remedy
	}
	t.limits.Note(limits.Subscriptions, why)
	return refuse(http.StatusTooManyRequests, "limit", "%s", why)
}

func (t *streamTable) open(id string, sub *hearsay.Subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[id].sub = sub
}

// find does not show a token that another's stream exists.
func (t *streamTable) find(id string, asker bearer) (*stream, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if st := t.byID[id]; st != nil && st.sub != nil && (asker.token == nil || asker.token == st.bearer.token) {
		return st, nil
	}
	return nil, refuse(http.StatusNotFound, "unknown_subscription", "the subscription %.40q is not open; keep its stream open while you use it", id)
}

func (t *streamTable) remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
}
