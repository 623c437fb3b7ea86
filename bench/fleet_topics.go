package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

// topicsSettle allows for the receipts, which trail a burst, and then for the 30 s after which a node unloads an idle topic.
const topicsSettle = 70 * time.Second

// topicRoles are a line of nodes, of which each dials the one before.
var topicRoles = []string{"publisher", "relay", "reader"}

// topicsRest sends an event on each of that many topics along the line, watches the nodes at rest, and restarts each.
func topicsRest(ctx context.Context, r *rig, count int, got figures) error {
	var nodes []*lifetime
	var pids []int
	flags := [][]string{nil}
	for i, role := range topicRoles {
		node, err := r.start(ctx, role, flags[i]...)
		if err != nil {
			return err
		}
		addr, err := node.addr(ctx)
		if err != nil {
			return err
		}
		nodes, pids, flags = append(nodes, node), append(pids, node.pid), append(flags, []string{"--peer", addr})
		got["empty memory"] = memoryMiB(node.pid, "VmRSS")
	}
	began := time.Now()
	if _, err := fillTopics(ctx, nodes[0].nodeProcess, nodes[2].nodeProcess, count); err != nil {
		return err
	}
	got["seconds"] = time.Since(began).Seconds()
	task.Sleep(ctx, topicsSettle)
	for i, cpu := range idleCPU(ctx, idleFor/2, pids...) {
		role := topicRoles[i]
		got[role+" cpu"], got[role+" memory"], got[role+" peak"] = cpu, memoryMiB(pids[i], "VmRSS"), memoryMiB(pids[i], "VmHWM")
	}
	for _, node := range slices.Backward(nodes) {
		node.stop(os.Interrupt)
	}
	for i, role := range topicRoles {
		node, err := r.start(ctx, role, flags[i]...)
		if err != nil {
			return err
		}
		got[role+" start"] = node.ready.Seconds()
		node.stop(os.Kill)
	}
	return ctx.Err()
}

// idleCPU watches processes for a while, and returns the percentage of a core that each took.
func idleCPU(ctx context.Context, span time.Duration, pids ...int) (percent []float64) {
	var before []time.Duration
	for _, pid := range pids {
		before = append(before, cpuTime(pid))
	}
	task.Sleep(ctx, span)
	for i, pid := range pids {
		percent = append(percent, 100*float64(cpuTime(pid)-before[i])/float64(span))
	}
	return percent
}
