package workqueue

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/work"
)

// arbiter knows which jobs and keys the members hold. All of it comes from their reports.
type arbiter struct {
	progress *progress
	byMember map[identity.Node][]work.Lock
	// jobs and keys count the members that hold each, which after a partition can be more than one.
	jobs map[work.Ref]int
	keys map[uint64]int
}

func newArbiter(p *progress) *arbiter {
	return &arbiter{progress: p, byMember: map[identity.Node][]work.Lock{}, jobs: map[work.Ref]int{}, keys: map[uint64]int{}}
}

func (a *arbiter) count(lock work.Lock, change int) {
	addTo(a.jobs, lock.Ref, change)
	if lock.Key != 0 {
		addTo(a.keys, lock.Key, change)
	}
}

func addTo[K comparable](counts map[K]int, key K, change int) {
	if count := counts[key] + change; count == 0 {
		delete(counts, key)
	} else {
		counts[key] = count
	}
}

// setHeld replaces what a member holds. It keeps the list.
func (a *arbiter) setHeld(member identity.Node, held []work.Lock) {
	for _, lock := range a.byMember[member] {
		a.count(lock, -1)
	}
	for _, lock := range held {
		a.count(lock, 1)
	}
	a.byMember[member] = held
	if len(held) == 0 {
		delete(a.byMember, member)
	}
}

// rule grants a member the first jobs of its offer that are free, up to as many as it wants.
func (a *arbiter) rule(member identity.Node, r *work.Report, now int64) (examined int, granted []uint32) {
	for _, lock := range r.Offer {
		if len(granted) == r.Want || len(a.byMember[member]) >= work.MaxHeld {
			break
		}
		if a.jobs[lock.Ref] == 0 && a.keys[lock.Key] == 0 && !a.progress.seemsDone(lock.Ref) && a.progress.tries[lock.Ref].NotBefore <= now {
			a.count(lock, 1)
			a.byMember[member], granted = append(a.byMember[member], lock), append(granted, uint32(examined))
		}
		examined++
	}
	return examined, granted
}
