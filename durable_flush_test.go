package hearsay_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func onDisk(disk *storetest.Disk) hearsay.Option {
	return option.Make[hearsay.Option](func(c *wiring.Config) { c.Store.FS = disk })
}

// syncedDir returns a data directory that outlasts a power loss on disk. A node syncs its own on the real disk only.
func syncedDir(t *testing.T, disk *storetest.Disk) hearsay.Option {
	path := t.TempDir()
	check(t, disk.MkdirAll(path, 0o700))
	for child := path; filepath.Dir(child) != child; child = filepath.Dir(child) {
		parent, err := disk.OpenDir(filepath.Dir(child))
		check(t, err)
		check(t, errors.Join(parent.Sync(), parent.Close()))
	}
	return hearsay.Dir(path)
}

func TestAClosedDurableReadersPositionSurvivesAPowerLoss(t *testing.T) {
	disk := storetest.NewDisk()
	dir := syncedDir(t, disk)
	n := open(t, dir, onDisk(disk))
	sub := n.subscribe("jobs.*", hearsay.Durable("worker"))
	n.publishRange("jobs.a", 0, 50)
	n.publishRange("jobs.b", 50, 100)
	ack(t, sub.expect(numbers(0, 99)...)...)
	sub.Close()
	after := disk.PowerLoss(0, 0)
	check(t, sub.Flush(within(t)))
	check(t, n.Close())

	open(t, dir, onDisk(after)).subscribe("jobs.*", hearsay.Durable("worker")).expect("99")
}

func TestFlushSaysThatAcknowledgementsWereNotStored(t *testing.T) {
	disk := storetest.NewDisk()
	n := open(t, hearsay.Dir(t.TempDir()), onDisk(disk))
	sub, plain := n.subscribe("jobs", hearsay.Durable("worker")), n.subscribe("jobs")
	n.publish("jobs", "0")
	events := append(sub.expect("0"), plain.expect("0")...)
	disk.SetFull(true)
	ack(t, events...)
	refused(t, sub.Flush(within(t)), hearsay.ErrDiskFull, `"worker"`, "may come again")
	check(t, plain.Flush(within(t)))
	sub.Close() // it does not wait for room
	disk.SetFull(false)
	eventually(t, "the position is stored", func() bool { return sub.Flush(within(t)) == nil })
}
