package store

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/hearsay/hearsay/engine"
)

// BenchmarkSteadyState appends to four logs in turn, trims each in every commit,
// and reads back what it wrote.
func BenchmarkSteadyState(b *testing.B) {
	for _, c := range []struct{ size, batch, keep int }{
		{128 << 10, 8, 128}, {128 << 10, 32, 128}, {300, 200, 20000}, {300, 1, 100},
	} {
		b.Run(fmt.Sprintf("run=%d/batch=%d", c.size, c.batch), func(b *testing.B) {
			s := open(b, b.TempDir(), nil)
			b.SetBytes(int64(c.size * c.batch))
			commits := 0
			for ; b.Loop(); commits++ {
				topic, head := byte(commits%4), commits/4*c.batch
				var writes []engine.Write
				for i := range c.batch {
					writes = append(writes, appendRun(topic, head+i, c.size)...)
				}
				if floor := head - c.keep; floor >= 0 {
					writes = append(writes, trim(topic, floor, floor+c.batch)...)
				}
				must(b, s.Commit(writes))
				must(b, s.Scan(key('r', topic, head), key('r', topic+1, 0), func(_, _ []byte) bool { return true }))
			}
			usage, err := s.DiskUsage()
			must(b, err)
			b.ReportMetric(float64(usage>>20), "disk-MiB")
		})
	}
}

// BenchmarkOpen opens a store of 300-byte events.
func BenchmarkOpen(b *testing.B) {
	for _, c := range []struct{ events, perRun int }{{0, 1}, {1e6, 400}, {1e6, 1}} {
		b.Run(fmt.Sprintf("events=%d/run=%d", c.events, c.perRun), func(b *testing.B) {
			dir := b.TempDir()
			s := open(b, dir, nil)
			var writes []engine.Write
			for i := range c.events / c.perRun {
				writes = append(writes, appendRun(0, i, 300*c.perRun)...)
				if (i+1)*c.perRun%4000 == 0 {
					must(b, s.Commit(writes))
					writes = nil
				}
			}
			must(b, s.Close())
			for b.Loop() {
				s := open(b, dir, nil)
				b.StopTimer()
				must(b, s.Close())
				b.StartTimer()
			}
		})
	}
}

// BenchmarkMemory reports the heap that each of 16 idle stores holds, new and after use.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		var stores [16]*Store
		before := heap()
		for i := range stores {
			stores[i] = open(b, b.TempDir(), nil)
		}
		b.ReportMetric((heap()-before)/16, "new-MiB")
		for _, s := range stores {
			for i := range 40 {
				must(b, s.Commit(appendRun(0, i, 512<<10)))
			}
			wantRuns(b, s, 512<<10, 40, 40)
		}
		b.ReportMetric((heap()-before)/16, "used-MiB")
		for _, s := range stores {
			must(b, s.Close())
		}
	}
}

// BenchmarkReadKey finds one of 400,000 rows that were written in a scattered order, or finds that there is none.
func BenchmarkReadKey(b *testing.B) {
	const rows, perCommit = 400_000, 1000
	s, err := Open(b.TempDir(), Options{Memory: 128 << 20})
	must(b, err)
	defer func() { must(b, s.Close()) }()
	scattered := func(i int) int { return int(int64(i)*7919%rows) * 2 }
	for i, value := 0, make([]byte, 700); i < rows; {
		var writes []engine.Write
		for ; len(writes) < perCommit; i++ {
			writes = append(writes, engine.Write{Key: key('v', 0, scattered(i)), Value: value})
		}
		must(b, s.Commit(writes))
	}
	for offset, name := range []string{"present", "absent"} {
		b.Run(name+"/ReadKey", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				must(b, s.ReadKey(key('v', 0, scattered(i*31)+offset), func([]byte) {}))
			}
		})
		b.Run(name+"/Scan", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				row := key('v', 0, scattered(i*31)+offset)
				must(b, s.Scan(row, append(row, 0), func(_, _ []byte) bool { return false }))
			}
		})
	}
}
