package store

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func TestSmallCommitsSeldomLengthenTheLogAndSurviveAPowerLoss(t *testing.T) {
	const commits, size = 150, 1000
	disk := storetest.NewDisk()
	s := open(t, "log", disk)
	lengths := map[int64]bool{}
	for i := range commits {
		must(t, s.Commit(appendRun(0, i, size)))
		names, err := disk.List("log")
		must(t, err)
		for _, name := range names {
			if info, err := disk.Stat("log/" + name); err == nil && strings.HasSuffix(name, ".log") {
				lengths[info.Size()] = true
			}
		}
		if i%10 == 0 {
			wantRuns(t, open(t, "log", disk.PowerLoss(uint64(i), 50)), size, i+1, i+1)
		}
	}
	if len(lengths) > commits/10 {
		t.Fatalf("the log had %d lengths in %d commits", len(lengths), commits)
	}
}
