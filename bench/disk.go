package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	retainedMiB = 100
	diskEvents  = 1024 * mib / payloadSize
)

// disk watches a node's data directory while it takes ten times what it may keep.
func disk(ctx context.Context, r *rig, got figures) error {
	node, err := r.node(ctx, "node", "--retain-total", fmt.Sprint(retainedMiB, "MiB"))
	if err != nil {
		return err
	}
	flood := randomEvents(diskEvents, payloadSize)
	watch, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var peak int64
	watching.Go(func() {
		for range task.Ticks(watch, 20*time.Millisecond) {
			peak = max(peak, diskUse(filepath.Join(r.dir, node.name)))
		}
	})
	start := time.Now()
	err = flood.publish(ctx, node, subject)
	got["events"] = diskEvents / time.Since(start).Seconds()
	task.Sleep(ctx, time.Second) // the last flush and compaction count too
	stop()
	watching.Wait()
	got["peak"] = float64(peak) / mib
	got["ratio"] = got["peak"] / retainedMiB
	return err
}

// diskUse counts blocks as du does, since a file can hold space beyond its length. It passes over files that vanish meanwhile.
func diskUse(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}
