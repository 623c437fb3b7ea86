package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// format is part of the stored data's format: Pebble upgrades a directory to it for good.
const format = pebble.FormatValueSeparation

// The benchmarks show what each of these buys.
const (
	// Commits wait while the memtables take more than maxMemtables full ones, or more than maxSublevels are to be compacted out of level 0.
	maxMemtables = 2
	maxSublevels = 24
	// maxRangeDeletes ends a memtable early. After each range delete, the next
	// Scan sorts all those in the memtable again.
	maxRangeDeletes = 256
	// minBlobBytes puts even the smallest run in a blob file, and leaves records in tables.
	minBlobBytes = 256
	// filterBitsPerKey lets about one search in a hundred read a table in vain.
	filterBitsPerKey = 10
)

func (s *Store) pebbleOptions() *pebble.Options {
	const never = 1 << 20
	opts := &pebble.Options{
		FS:                 s.guard,
		Lock:               s.lock,
		Logger:             pebbleLogger{s.log, s.fault},
		EventListener:      s.listener(),
		FormatMajorVersion: format,
		// A lost marker file must not pass for an empty directory.
		ErrorIfNotExists: s.guard.witness.sawLog(),

		// A memtable grows to this from 256 KiB. The cache covers the memtables too, and fills only as blocks are read.
		MemTableSize: uint64(s.memtable),
		CacheSize:    maxMemtables*s.memtable + s.memtable/4,
		// awaitBacklog takes the place of both stalls.
		MemTableStopWritesThreshold: never,
		L0StopWritesThreshold:       never,
		// Open reads the manifest twice.
		MaxManifestFileSize: 1 << 20,
		MaxOpenFiles:        openfiles.Current().Store,
	}
	// Compressing would cost every node CPU time for every event, and many payloads do not shrink.
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	opts.Experimental.EnableColumnarBlocks = func() bool { return true }
	// Each put looks for its key, which most tables lack. The other levels inherit this, and a table with no filter is still read.
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBitsPerKey)
	// Pebble's default is this scheduler, polled ten times a second in case more compactions
	// may run at once. Ours run one at a time, so the polls would only wake an idle node.
	s.scheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	opts.Experimental.CompactionScheduler = s.scheduler
	// Reads follow the head of a log, where compacting for their sake gains nothing.
	opts.Experimental.ReadSamplingMultiplier = -1
	opts.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:     true,
			MinimumSize: minBlobBytes,
			// Each flush of several logs overlaps the others by key, yet a scan
			// reads the blob files one after another. Depth is no reason to copy them.
			MaxBlobReferenceDepth: never,
			// A blob file is copied once a slow log keeps little of it alive.
			TargetGarbageRatio: 0.3,
		}
	}
	return opts
}
