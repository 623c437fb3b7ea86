// Package bench drives a messaging system with a workload and times it. It
// checks order and completeness as it goes, and its clock stops at the last delivery.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hearsay/hearsay/messages"
)

// Workload says what to run. Every node subscribes to every topic.
type Workload struct {
	Nodes int `json:"nodes"`
	// Events is the total, shared among the publishers and topics.
	Events int `json:"events"`
	Size   int `json:"size"`
	// Publishers are the first nodes.
	Publishers int `json:"publishers"`
	Topics     int `json:"topics"`
	// Rate is the events a second over all publishers. Zero is flat out.
	Rate    float64 `json:"rate"`
	Durable bool    `json:"durable"`
	// Sync makes each publish wait for its receipt.
	Sync bool `json:"sync"`
	// Memory is the budget of each Hearsay node, in bytes. Zero is MinMemory, or DurableMemory if Durable.
	Memory int64 `json:"memory"`
}

const (
	// Window is the most bytes that the publishers may be ahead of the slowest subscriber.
	// A system that slows nobody down for a slow reader needs such a bound to lose nothing.
	Window = 16 << 20
	// DurableMemory is the default with a data directory, whose write buffers take a part.
	DurableMemory = 128 << 20
	// MinMemory is the smallest budget that a node takes, and the default for logs in memory.
	MinMemory = 32 << 20
)

// budget returns Memory, or its default.
func (w Workload) budget() int64 {
	if w.Durable {
		return cmp.Or(w.Memory, DurableMemory)
	}
	return cmp.Or(w.Memory, MinMemory)
}

// window returns how many events the publishers may be ahead.
func (w Workload) window() int {
	events := int64(Window / (w.Size + headerSize))
	if !w.Durable {
		// Logs in memory get 3/8 of the budget, and must still hold what the slowest subscriber has yet to read.
		const bookkeeping = 64 // bytes for each event
		events = min(events, w.budget()/4/int64(w.Size+bookkeeping))
	}
	return max(int(events), 4*w.Publishers)
}

// Check says why the workload cannot be run.
func (w Workload) Check() error {
	switch {
	case w.Nodes < 2 || w.Nodes > 1000:
		return errors.New("nodes must be 2 to 1000")
	case w.Publishers < 1 || w.Publishers > w.Nodes:
		return fmt.Errorf("publishers must be 1 to the number of nodes, %d", w.Nodes)
	case w.Topics < 1 || w.Topics > 4000:
		return errors.New("topics must be 1 to 4000")
	case w.Events < 1 || w.Events > 1<<31-1:
		return errors.New("events must be 1 to 2147483647")
	case w.Size < headerSize || w.Size > messages.MaxPayload:
		return fmt.Errorf("size must be %d to %d bytes; a payload carries its number and its time", headerSize, messages.MaxPayload)
	case !(w.Rate == 0 || w.Rate >= 0.1):
		return errors.New("rate must be at least 0.1 events a second, or 0 for flat out")
	case w.budget() < MinMemory:
		return fmt.Errorf("memory must be at least %d MiB", MinMemory>>20)
	}
	return nil
}

// Dials returns whom each node dials: its ring neighbour and four at random. It is the same on every call.
func (w Workload) Dials() [][]int {
	random := rand.New(rand.NewPCG(1, uint64(w.Nodes)))
	dials := make([][]int, w.Nodes)
	for from := range dials {
		others := slices.DeleteFunc(random.Perm(w.Nodes), func(to int) bool { return to == from || to == (from+1)%w.Nodes })
		for _, to := range append(others[:min(4, len(others))], (from+1)%w.Nodes) {
			if !slices.Contains(dials[to], from) {
				dials[from] = append(dials[from], to)
			}
		}
	}
	return dials
}

// TopicName names a workload's topic.
func TopicName(topic int) string { return fmt.Sprint("bench.", topic) }

// System is a running network of whatever is being measured.
type System interface {
	// Publish sends payload from a node. It must not keep payload. One goroutine calls it for each node.
	Publish(ctx context.Context, node, topic int, payload []byte) error
	// Flush sends on whatever Publish has held back, and waits for any receipts.
	Flush(ctx context.Context, node int) error
	// Sent returns the bytes that all nodes have put on the wire.
	Sent() uint64
	Close() error
}

// Contender starts a System.
type Contender struct {
	Name string
	// Start returns once the nodes are subscribed. Each hands deliver what the others publish, from one goroutine.
	Start func(ctx context.Context, w Workload, deliver func(node int, payload []byte)) (System, error)
	// Lossy says that it drops, so its publishers do not wait for subscribers. Unordered says that it reorders.
	Lossy, Unordered bool
}
