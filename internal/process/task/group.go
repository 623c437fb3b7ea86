package task

import (
	"context"
	"sync"
)

// Group counts the goroutines and calls that their owner waits for when it closes.
// None starts after Stop. Its methods may be called with any other lock held, except Wait.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup returns an empty group.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel}
}

// Context ends at Stop.
func (g *Group) Context() context.Context { return g.ctx }

// Enter counts the caller until it calls Leave. After Stop it returns false instead.
func (g *Group) Enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

// Leave undoes an Enter that returned true.
func (g *Group) Leave() { g.running.Done() }

// Go calls run on a goroutine of the group. After Stop it does nothing.
func (g *Group) Go(run func()) {
	if g.Enter() {
		go func() {
			defer g.Leave()
			run()
		}()
	}
}

// Stop ends the group's context, and lets nothing more start.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Wait returns when all that started has ended.
func (g *Group) Wait() { g.running.Wait() }
