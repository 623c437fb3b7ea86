package transport

import (
	"context"
	"sync"
)

// tasks owns a Transport's goroutines. None starts once ctx has ended.
type tasks struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex // taken after any other
	running sync.WaitGroup
}

// enter counts the caller as a task, unless we are closing. The caller then calls leave.
func (t *tasks) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Add(1)
	return true
}

func (t *tasks) leave() { t.running.Done() }

// spawn runs task on a goroutine that Close waits for, unless we are closing.
func (t *tasks) spawn(task func()) {
	if t.enter() {
		go func() {
			defer t.leave()
			task()
		}()
	}
}

func (t *tasks) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
}
