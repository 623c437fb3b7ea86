package hearsay_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

// writePatternsFile leaves a patterns.json in dir as the first release wrote it, in which each reader has the pattern NAME.*.
func writePatternsFile(t *testing.T, dir hearsay.Option, readers ...string) (path string) {
	var entries []string
	for _, name := range readers {
		entries = append(entries, fmt.Sprintf(`%q: {"patterns": ["%s.*"], "beginning": true}`, name, name))
	}
	path = filepath.Join(*option.Apply([]hearsay.Option{dir}).Dir, "patterns.json")
	check(t, os.WriteFile(path, []byte("{"+strings.Join(entries, ",")+"}"), 0o600))
	return path
}

func (n node) durablePatterns() (patterns []string) {
	for _, reader := range n.Durables() {
		patterns = append(patterns, reader.Patterns...)
	}
	return patterns
}

func TestPatternsMoveIntoTheStoreWhereverACrashComes(t *testing.T) {
	for crash, stored := range map[string][]string{"before any commit": nil, "between commits": {"a"}, "before the file is removed": {"a", "b"}} {
		t.Run(crash, func(t *testing.T) {
			disk := storetest.NewDisk()
			dir := syncedDir(t, disk)
			n := open(t, dir, onDisk(disk))
			n.publish("b.old", "0")
			check(t, n.Close())
			writePatternsFile(t, dir, stored...)
			n = open(t, dir, onDisk(disk))
			disk = disk.PowerLoss(0, 0)
			check(t, n.Close())

			file := writePatternsFile(t, dir, "a", "b")
			n = open(t, dir, onDisk(disk))
			disk = disk.PowerLoss(0, 0) // the file has gone, so the store must have it all
			equal(t, "the lag on a topic from before", n.Durables()[1].Lag, 1)
			check(t, n.Close())
			_, err := os.Stat(file)
			refused(t, err, fs.ErrNotExist)

			n = open(t, dir, onDisk(disk))
			equal(t, "the patterns", n.durablePatterns(), []string{"a.*", "b.*"})
			n.publish("a.new", "1")
			n.subscribe("a.*", hearsay.Durable("a")).expect("1")
		})
	}
}

// fullStore is empty, and has no room for patterns.
type fullStore struct{}

func (fullStore) Room() error                                            { return hearsay.ErrDiskFull }
func (fullStore) Commit([]engine.Write) error                            { return hearsay.ErrDiskFull }
func (fullStore) Scan(_, _ []byte, _ func(key, value []byte) bool) error { return nil }

func TestThePatternsFileStaysIfItIsDamagedOrCannotBeStored(t *testing.T) {
	disk := storetest.NewDisk()
	dir := syncedDir(t, disk)
	check(t, open(t, dir, onDisk(disk)).Close())
	fails := func(phrase string, options ...hearsay.Option) {
		t.Helper()
		_, err := hearsay.Open(within(t), append(options, dir, hearsay.NoListen())...)
		if err == nil || !strings.Contains(err.Error(), "patterns.json") || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one about patterns.json that says %q", err, phrase)
		}
	}
	writePatternsFile(t, dir, "a", "b*")
	fails("damaged", onDisk(disk))
	fails("damaged", onDisk(disk))

	writePatternsFile(t, dir, "a", "b")
	fails("full", hearsay.Store(fullStore{}))
	equal(t, "the patterns", open(t, dir, onDisk(disk)).durablePatterns(), []string{"a.*", "b.*"})
}

func TestADurableReaderIsRemovedWhole(t *testing.T) {
	disk := storetest.NewDisk()
	dir := syncedDir(t, disk)
	n := open(t, dir, onDisk(disk))
	n.publish("a.x", "0")
	n.subscribe("a.*", hearsay.Durable("has a topic")).Close()
	n.subscribe("b.*", hearsay.Durable("has none")).Close()
	check(t, n.RemoveDurable(within(t), "has a topic"))
	check(t, n.RemoveDurable(within(t), "has none"))
	after := disk.PowerLoss(0, 0)
	check(t, n.Close())
	equal(t, "durable readers", len(open(t, dir, onDisk(after)).Durables()), 0)
}

func TestAReaderThatMetAFullDiskIsNotStoredLater(t *testing.T) {
	disk := storetest.NewDisk()
	dir := syncedDir(t, disk)
	n := open(t, dir, onDisk(disk))
	n.publish("other", "0")
	disk.SetFull(true)
	_, err := n.Subscribe(within(t), "a.*", hearsay.Durable("a"))
	refused(t, err, hearsay.ErrDiskFull)
	disk.SetFull(false)
	eventually(t, "the store has recovered", func() bool { return n.Health() == nil })
	check(t, n.Close())
	equal(t, "durable readers", len(open(t, dir, onDisk(disk)).Durables()), 0)
}
