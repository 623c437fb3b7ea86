package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/hearsay/hearsay/engine"
)

const (
	// roomReserve is the free space below which Room asks for no new data.
	roomReserve = 128 << 20
	// commitReserve is what a commit must leave for flushes and compactions.
	commitReserve = 64 << 20
	// A commit of up to smallCommit bytes that deletes needs only deleteReserve,
	// because it is the way out of a full disk.
	smallCommit   = 256 << 10
	deleteReserve = 1 << 20
	// spaceLifetime is how long Room trusts a reading. Each commit takes a new one.
	spaceLifetime = 100 * time.Millisecond
)

type spaceReading struct {
	free  int64
	taken time.Time
}

func (s *Store) readSpace() *spaceReading {
	// A file system that cannot tell is taken to have room: its writes will tell.
	reading := &spaceReading{free: math.MaxInt64, taken: time.Now()}
	if usage, err := s.disk.GetDiskUsage(s.path); err == nil && usage.TotalBytes > 0 {
		reading.free = int64(min(usage.AvailBytes, math.MaxInt64))
	}
	s.space.Store(reading)
	return reading
}

// Room implements engine.Store. It returns engine.ErrDiskFull while less than
// 128 MiB is free, and engine.ErrStoreFailed once the store has failed.
func (s *Store) Room() error {
	if !s.users.Enter() {
		return ErrClosed
	}
	defer s.users.Leave()
	if err := s.fault.err(); err != nil {
		return err
	}
	reading := s.space.Load()
	if reading == nil || time.Since(reading.taken) > spaceLifetime {
		reading = s.readSpace()
	}
	return s.requireFree(roomReserve, reading)
}

// checkSpace refuses a commit that could run out of space, which would fail the store.
func (s *Store) checkSpace(size int64, deletes bool) error {
	reserve := int64(commitReserve)
	if deletes && size <= smallCommit {
		reserve = deleteReserve
	}
	// The bytes are in the write-ahead log and in a table at once.
	return s.requireFree(reserve+2*size, s.readSpace())
}

func (s *Store) requireFree(bytes int64, reading *spaceReading) error {
	if reading.free >= bytes {
		return nil
	}
	return fmt.Errorf("%w: the store in %q needs %d MiB free and has %d MiB; free some space or retain less",
		engine.ErrDiskFull, s.path, (bytes+1<<20-1)>>20, reading.free>>20)
}

// DiskUsage returns the size of the store's files in bytes. It looks at each
// file, so it suits a status report and not every commit.
func (s *Store) DiskUsage() (int64, error) {
	if !s.users.Enter() {
		return 0, ErrClosed
	}
	defer s.users.Leave()
	names, err := s.disk.List(s.path)
	if err != nil {
		return 0, cannotRead(s.path, err)
	}
	var total int64
	for _, name := range names {
		info, err := s.disk.Stat(s.disk.PathJoin(s.path, name))
		if err == nil {
			total += info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) { // files come and go
			return 0, cannotRead(s.path, err)
		}
	}
	return total, nil
}
