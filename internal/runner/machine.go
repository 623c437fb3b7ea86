package runner

import (
	"context"
	"sync"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// machine is the lock around the state machine, and what carries out its output.
type machine struct {
	network engine.Network
	// These wake the committer, the timers and the notifier.
	commit, retime, notify task.Signal
	// working counts the goroutines that are doing jobs.
	working sync.WaitGroup

	// callerReads has an element for each reader's goroutine that is reading the store.
	callerReads chan struct{}

	mu    sync.Mutex
	node  *protocol.Node
	clock clock
	links map[identity.Node]*link
	// progress is broadcast when the store's backlog has shrunk, or a job has been finished.
	progress sync.Cond
	jobs     [job.Kinds]jobQueue
	timerAt  int64
	notices  noticeQueue
	// calls are the callbacks that are due, and calling says that a goroutine is running some.
	calls   []func()
	calling bool
	// nodesChanged, valuesChanged and found follow the output's flags of those names.
	nodesChanged, valuesChanged, found task.Broadcast
	// Once it is closing it takes no more requests, and once it is closed it starts no more jobs.
	attached, closing, closed bool
}

// do makes one step: it runs change on the state machine, and carries out what follows from it.
func (m *machine) do(change func()) { m.step(change, false, false) }

// doAndSign is do, and also does the step's signing itself, which spares a publish the wait for another goroutine.
func (m *machine) doAndSign(change func()) {
	if jobs := m.step(change, false, true); len(jobs) > 0 {
		m.finish(jobs)
	}
}

// doForCaller is do on a goroutine of the engine's user. That goroutine may hold a lock that a
// callback needs, so callbacks are left to the timers' goroutine while there is one.
func (m *machine) doForCaller(change func()) { m.step(change, true, false) }

// look runs call under the lock, and makes a step only if call left something to flush, as a cursor's Read seldom does.
func (m *machine) look(call func()) {
	m.mu.Lock()
	call()
	mustFlush := m.node.MustFlush()
	m.mu.Unlock()
	if mustFlush {
		m.doForCaller(func() {})
	}
}

// step is the body of do and its variants. With keepSigning it returns the signing jobs instead of queueing them.
func (m *machine) step(change func(), forCaller, keepSigning bool) (kept []*job.Job) {
	m.mu.Lock()
	m.node.Advance(m.clock.now())
	change()
	out := m.node.Flush()
	for _, j := range out.Jobs {
		if keepSigning && j.Kind == job.Crypto {
			kept = append(kept, j)
		} else {
			m.queue(j)
		}
	}
	m.wakeWorkers(&out)
	m.calls = append(m.calls, out.Calls...)
	if forCaller && m.attached && !m.closing {
		if len(out.Calls) > 0 {
			m.retime.Raise()
		}
		m.mu.Unlock()
	} else {
		m.unlockAndCall()
	}
	if m.network != nil {
		for _, advert := range out.Gossip {
			m.network.Gossip(advert.Bytes())
		}
	}
	return kept
}

func (m *machine) wakeWorkers(out *env.Output) {
	for _, peer := range out.Ready {
		if l := m.links[peer]; l != nil {
			l.ready.Raise()
		}
	}
	for _, drop := range out.Drop {
		if l := m.links[drop.Peer]; l != nil {
			l.cancel(drop.Err)
		}
	}
	if out.Commit {
		m.commit.Raise()
	}
	if out.Wake < m.timerAt {
		m.timerAt = out.Wake
		m.retime.Raise()
	}
	if out.NodesChanged {
		m.nodesChanged.Send()
	}
	if out.Found {
		m.found.Send()
	}
	if out.ValuesChanged {
		m.valuesChanged.Send()
	}
	if len(out.Notices) > 0 {
		m.notices.add(out.Notices)
		m.notify.Raise()
	}
}

// unlockAndCall releases the lock, and runs callbacks outside it. One goroutine at a
// time does so, which keeps receipts in order and lets a callback call back in.
func (m *machine) unlockAndCall() {
	for !m.calling && len(m.calls) > 0 {
		calls := m.calls
		m.calls, m.calling = nil, true
		m.mu.Unlock()
		for _, call := range calls {
			call()
		}
		m.mu.Lock()
		m.calling = false
	}
	m.mu.Unlock()
}

// waitWhile waits for as long as busy, which it calls under the lock, says so.
func (m *machine) waitWhile(busy func() bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for busy() {
		m.progress.Wait()
	}
}

// await starts something that the state machine answers later, and waits for the answer.
func (m *machine) await(ctx context.Context, start func(done func(error)) error) error {
	result := make(chan error, 1)
	err := m.try(m.doForCaller, func() error {
		if m.closing {
			return engine.ErrClosed
		}
		return start(func(err error) { result <- err })
	})
	if err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitStore waits until all that has changed so far is stored.
func (m *machine) awaitStore(ctx context.Context) error {
	return m.await(ctx, func(done func(error)) error {
		m.node.Storage.WhenDurable(done)
		return nil
	})
}

// lookupWait is the longest that a caller waits for the first answers to a lookup.
const lookupWait = time.Second

// awaitLookup calls look, in a step, until that is no longer asking other nodes or lookupWait has passed.
func (m *machine) awaitLookup(look func() (asking bool)) {
	var timeout <-chan time.Time
	for {
		var found <-chan struct{}
		m.doForCaller(func() {
			if asking := look(); asking && !m.closing {
				found = m.found.Next()
			}
		})
		if found == nil {
			return
		} else if timeout == nil {
			timeout = time.After(lookupWait)
		}
		select {
		case <-found:
		case <-timeout:
			return
		}
	}
}
