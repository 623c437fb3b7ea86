package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/hearsay/hearsay"
)

// hold has a durable node with a budget take the table and read it back. The process's memory is then that node's.
func (t table) hold(ctx context.Context, r *rig, got figures) error {
	const budget = nodeBudgetMiB * mib
	debug.SetMemoryLimit(budget / 4 * 3) // as hearsay.Memory advises; the rest is for the program's code
	node, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "node")), hearsay.Memory(budget))
	if err != nil {
		return err
	}
	if got["fill"], err = perSecond(t.keys, func() error { return t.fill(ctx, node) }); err != nil {
		return err
	}
	if got["list"], err = perSecond(t.keys, func() error { return t.expect(ctx, node) }); err != nil {
		return err
	}
	if got["get"], err = t.gets(ctx, nodeBucket{node}, t.writes); err != nil {
		return err
	}
	got["memory"] = memoryMiB(os.Getpid(), "VmHWM")
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	got["heap"] = float64(stats.HeapAlloc) / mib
	return nil
}
