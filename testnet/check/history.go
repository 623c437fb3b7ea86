package check

import (
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/identity"
)

// History is the record of one network. The zero value is ready to use.
type History struct {
	// Limit, unless zero, is how many of the latest publishes are remembered. An
	// older event is still checked for repeats, holes and its publisher's order, but
	// not for its content or for what it followed. Set it before the first call.
	Limit int

	mu         sync.Mutex
	topics     map[string]*topic
	names      map[identity.Engine]string
	vanished   map[identity.Engine]bool
	readers    []*Reader // the open ones
	works      []*Work   // those with an open worker
	remembered []*Publish
	unrecorded bool
	clock      uint64 // orders publishes and subscriptions
	totals     Totals
	violations Violations

	nodes   int
	elapsed func() time.Duration // nil unless gaps are judged
	notice  time.Duration
	reach   []grouping
}

// Totals counts what has been recorded.
type Totals struct {
	// Acknowledged is the number of publishes that succeeded.
	Acknowledged uint64 `json:"acknowledged"`
	// Delivered and Gapped count an event once for each reader that got it, or a gap in its place.
	Delivered uint64 `json:"delivered"`
	Gapped    uint64 `json:"gapped"`
	// Violations counts breaches of safety, also those past the hundred that are kept.
	Violations uint64 `json:"violations"`
}

// Totals returns the counts so far.
func (h *History) Totals() Totals {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.totals
}

// AllowUnrecorded says that from now on events may be published behind the
// history's back. Such an event is believed when first delivered, and must then
// be the same for every reader. A gap may then name events that nobody recorded.
func (h *History) AllowUnrecorded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unrecorded = true
}

// Safe returns the [Violations] so far, or nil. It must hold at every moment, also during faults.
func (h *History) Safe() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append(Violations(nil), h.violations...).orNil()
}

// Complete returns [Violations] that say what the open readers still lack, or nil
// if each has every acknowledged event due to it, delivered or in a gap, and each
// [Work] has finished them. It must come to hold some time after the faults end.
func (h *History) Complete() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all Violations
	readers := slices.Clone(h.readers)
	for _, w := range h.works {
		readers = append(readers, w.account)
	}
	for _, r := range readers {
		all = append(all, r.incomplete()...)
		if len(all) >= maxViolations {
			break
		}
	}
	return all.orNil()
}

// Node is a node's memory: what its readers were delivered is in the past of what it publishes.
type Node struct {
	h         *History
	name      string
	publisher identity.Engine
	pasts     map[*topic]*past
	readers   int

	index               int
	described, keepsAll bool
	gapAfter            time.Duration
	lifetime            period
}

// Node adds a node that has received nothing yet. Keep it across a restart that
// keeps the node's log, and add another after one that does not.
func (h *History) Node(name string, publisher identity.Engine) *Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.prepare()
	h.names[publisher] = name
	h.nodes++
	return &Node{h: h, name: name, publisher: publisher, pasts: map[*topic]*past{}, index: h.nodes - 1, lifetime: period{h.now(), always}}
}

func (h *History) prepare() {
	if h.topics == nil {
		h.topics, h.names, h.vanished = map[string]*topic{}, map[identity.Engine]string{}, map[identity.Engine]bool{}
	}
}

// Vanish says that the node is gone with its log, which may have held the only
// copy of its events. Readers are no longer incomplete for lacking them.
func (n *Node) Vanish() {
	n.h.mu.Lock()
	defer n.h.mu.Unlock()
	n.h.vanished[n.publisher] = true
	n.lifetime.to = min(n.lifetime.to, n.h.now())
}

func (n *Node) past(t *topic) *past {
	if n.pasts[t] == nil {
		n.pasts[t] = &past{latest: map[*chain]entry{}}
	}
	return n.pasts[t]
}

type topic struct {
	name        string
	chains      []*chain // in order of appearance
	byPublisher map[identity.Engine]*chain
	possible    uint64 // publishes begun and not refused
}

func (h *History) topic(name string) *topic {
	if h.topics[name] == nil {
		h.topics[name] = &topic{name: name, byPublisher: map[identity.Engine]*chain{}}
	}
	return h.topics[name]
}

func (h *History) nameOf(publisher identity.Engine) string {
	if name, ok := h.names[publisher]; ok {
		return name
	}
	return publisher.String()
}
