package runner

import (
	"errors"
	"time"

	"github.com/hearsay/hearsay/engine"
)

// fullRetry is how often a commit that met a full disk is tried again.
const fullRetry = 500 * time.Millisecond

// runCommits stores one commit after another. Whatever arrives during one goes
// into the next, so the busier the node, the more runs share a sync.
func (p *PubSub) runCommits() {
	defer close(p.committed)
	for p.cfg.Store != nil {
		var writes []engine.Write
		var ok, closing bool
		p.do(func() {
			writes, ok = p.node.TakeCommit()
			closing = p.closing
			p.caughtUp.Broadcast()
		})
		if !ok {
			if closing {
				return
			}
			<-p.commit
			continue
		}
		var err error
		if len(writes) > 0 {
			err = p.cfg.Store.Commit(writes)
		}
		room := p.room()
		p.do(func() {
			p.node.Committed(err)
			p.node.SetRoom(room)
			p.caughtUp.Broadcast()
		})
		if err == nil {
			continue
		}
		if closing || !errors.Is(err, engine.ErrDiskFull) {
			return
		}
		select {
		case <-time.After(fullRetry):
		case <-p.ctx.Done():
		}
	}
}

func (p *PubSub) room() error {
	if p.cfg.Store == nil {
		return nil
	}
	return p.cfg.Store.Room()
}

// Health says why the engine cannot store events just now, or is nil.
func (p *PubSub) Health() (err error) {
	room := p.room()
	p.visit(func() {
		p.node.SetRoom(room)
		err = p.node.Health()
	})
	return err
}
