package hearsay_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
)

// slowScanStore is a store in memory whose scans wait as for a slow disk. They hold up no other call meanwhile.
type slowScanStore struct {
	delay time.Duration
	scans atomic.Int64

	mu   sync.RWMutex
	rows []engine.Write
}

func (s *slowScanStore) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(s.rows, key, func(row engine.Write, key []byte) int { return bytes.Compare(row.Key, key) })
}

func (*slowScanStore) Room() error { return nil }

func (s *slowScanStore) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	s.scans.Add(1)
	time.Sleep(s.delay)
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i, _ := s.find(start); i < len(s.rows) && bytes.Compare(s.rows[i].Key, end) < 0; i++ {
		if !visit(s.rows[i].Key, s.rows[i].Value) {
			break
		}
	}
	return nil
}

func (s *slowScanStore) Commit(writes []engine.Write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range writes {
		i, found := s.find(w.Key)
		row := engine.Write{Key: bytes.Clone(w.Key), Value: bytes.Clone(w.Value)}
		switch {
		case w.Delete && w.End != nil:
			j, _ := s.find(w.End)
			s.rows = slices.Delete(s.rows, i, j)
		case w.Delete && found:
			s.rows = slices.Delete(s.rows, i, i+1)
		case w.Delete:
		case found:
			s.rows[i] = row
		default:
			s.rows = slices.Insert(s.rows, i, row)
		}
	}
	return nil
}

// BenchmarkLatencyBesideAReaderFarBehind reports the 99th percentile of the time from a publish on
// a quiet topic to its delivery on a neighbour: alone, and while another topic's reader has the
// publishing node read from a slow store. Run it with -benchtime 5x.
//
// The rates of scans and of that reader's events show that it was at work, and was not starved.
func BenchmarkLatencyBesideAReaderFarBehind(b *testing.B) {
	b.Run("local reader", func(b *testing.B) { benchmarkBesideABacklog(b, false) })
	b.Run("reader on the peer", func(b *testing.B) { benchmarkBesideABacklog(b, true) })
}

func benchmarkBesideABacklog(b *testing.B, onPeer bool) {
	const (
		rounds = 4
		// The backlog is 32 MiB, of which the node caches the last 8.
		backlogRuns, runBytes = 2048, 16 << 10
	)
	store := &slowScanStore{delay: 10 * time.Millisecond}
	from := open(b, hearsay.Store(store))
	random := rand.NewChaCha8([32]byte{})
	for range backlogRuns {
		payload := make([]byte, runBytes)
		_, _ = random.Read(payload)
		_, err := from.Publish(b.Context(), "backlog", payload)
		check(b, err)
	}

	var alone, beside []time.Duration
	var scans, events int64
	var busy time.Duration
	for b.Loop() {
		for range rounds {
			// A peer keeps what it has fetched, so each round takes a new one.
			to := from.peer()
			quiet := to.subscribe("quiet", hearsay.FromTime(time.Now()))
			from.publish("quiet", "ready")
			quiet.expect("ready")
			alone = append(alone, quietLatencies(b, from, quiet)...)

			home := from
			if onPeer {
				home = to
			}
			start, scansBefore := time.Now(), store.scans.Load()
			stop := readBehind(b, home.subscribe("backlog", hearsay.FromStart()), backlogRuns)
			beside = append(beside, quietLatencies(b, from, quiet)...)
			scans, busy = scans+store.scans.Load()-scansBefore, busy+time.Since(start)
			events += stop()
			check(b, to.Close())

			// Reads that were under way must not reach into the next round.
			eventually(b, "the store is idle", func() bool {
				before := store.scans.Load()
				time.Sleep(10 * store.delay)
				return store.scans.Load() == before
			})
		}
	}
	if scans == 0 {
		b.Fatal("the reader never made the node read its store")
	}
	p99 := func(all []time.Duration) float64 {
		slices.Sort(all)
		return all[(len(all)*99+99)/100-1].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(p99(alone), "p99-alone-ms")
	b.ReportMetric(p99(beside), "p99-beside-ms")
	b.ReportMetric(p99(beside)/p99(alone), "p99-ratio")
	b.ReportMetric(float64(scans)/busy.Seconds(), "scans/s")
	b.ReportMetric(float64(events)/busy.Seconds(), "backlog-events/s")
}

// readBehind reads up to count events until stop, which closes the subscription and says how many came.
func readBehind(b *testing.B, sub reader, count int64) (stop func() int64) {
	ctx, cancel := context.WithCancel(within(b))
	var reading sync.WaitGroup
	var got int64
	reading.Go(func() {
		for ; got < count; got++ {
			if _, err := sub.Next(ctx); err != nil {
				if ctx.Err() == nil {
					b.Error(err)
				}
				return
			}
		}
		b.Log("the reader caught up before the phase ended, so the backlog is too small")
	})
	return func() int64 {
		cancel()
		reading.Wait()
		sub.Close()
		return got
	}
}

// quietLatencies publishes at a steady rate. No publish waits for the one before, so a stall counts against every event that it delays.
func quietLatencies(b *testing.B, from node, sub reader) (latencies []time.Duration) {
	const count, interval = 150, 5 * time.Millisecond
	ctx, start := within(b), time.Now()
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() {
		for i := range count {
			time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
			sent := binary.BigEndian.AppendUint64(nil, uint64(time.Since(start)))
			publishing.Go(func() {
				if _, err := from.Publish(ctx, "quiet", sent); err != nil {
					b.Error(err)
				}
			})
		}
	})
	for range count {
		event, err := sub.Next(ctx)
		check(b, err)
		latencies = append(latencies, time.Since(start)-time.Duration(binary.BigEndian.Uint64(event.Data)))
	}
	return latencies
}
