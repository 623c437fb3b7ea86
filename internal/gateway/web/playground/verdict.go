package playground

import (
	"fmt"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/text/units"
	"github.com/hearsay/hearsay/testnet"
	"github.com/hearsay/hearsay/testnet/check"
)

const (
	// inFlight is how long the last events get to arrive, so that a healthy network does not end with some waiting.
	inFlight      = 500 * time.Millisecond
	inFlightCheck = 20 * time.Millisecond
)

// Verdict is the checker's, on all topics. The checker does not know what a terminal has
// published, so if it misses nothing then Missing is read from the nodes' queues and logs.
type Verdict struct {
	testnet.Verdict
	// Ended has a line for each subscriber that gets no more, and so is never missing anything.
	Ended []string `json:"ended"`
}

// Finish ends the steady publishing, and returns the last verdict. Call it before
// Close, after which nothing is due to any subscriber.
func (p *Playground) Finish() Verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		s.stop()
	}
	for deadline := time.Now().Add(inFlight); ; time.Sleep(inFlightCheck) {
		if v := p.verdict(p.survey()); len(v.Missing) == 0 || time.Now().After(deadline) {
			return v
		}
	}
}

func (p *Playground) verdict(nodes survey) Verdict {
	v := Verdict{p.network.Verdict(), []string{}}
	var waiting []string
	for _, s := range p.subscribers {
		if state := s.state(); state.Ended != "" {
			v.Ended = append(v.Ended, fmt.Sprintf("%s of %s has ended, and gets no more", s.name, s.Node))
		} else if state.Queued > 0 {
			waiting = append(waiting, fmt.Sprintf("%s of %s has %s queued", s.name, s.Node, units.Count(state.Queued, "event")))
		}
	}
	if len(v.Missing) > 0 {
		return v
	}
	waiting = append(waiting, behind(nodes)...)
	for _, detail := range waiting[:min(len(waiting), maxListed)] {
		v.Missing = append(v.Missing, check.Violation{Kind: check.Missing, Detail: detail})
	}
	return v
}

// behind names the nodes that subscribe to a topic, and lack events of it that another has.
func behind(nodes survey) (lines []string) {
	for _, topic := range nodes.topics {
		for _, n := range nodes.on(topic) {
			if n.Lag > 0 && n.Role == string(engine.RoleSubscriber) {
				lines = append(lines, fmt.Sprintf("node %s lacks %s on %q", n.Name, units.Count(n.Lag, "event"), topic))
			}
		}
	}
	return lines
}
