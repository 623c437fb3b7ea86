package storetest

import (
	"errors"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestPowerMayFailDuringAnyCall(t *testing.T) {
	for name, call := range map[string]func(*Disk) error{
		"ReuseForWrite": func(d *Disk) error {
			file, err := d.ReuseForWrite("a", "b", vfs.WriteCategoryUnspecified)
			if err != nil {
				return err
			}
			return errors.Join(file.Close(), d.Rename("b", "a"))
		},
		"Link": func(d *Disk) error { return errors.Join(d.Link("a", "b"), d.Remove("b")) },
		"Lock": func(d *Disk) error {
			lock, err := d.Lock("lock")
			if err != nil {
				return err
			}
			return lock.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, done := NewDisk(), make(chan error, 2)
			if _, err := d.Create("a", vfs.WriteCategoryUnspecified); err != nil {
				t.Fatal(err)
			}
			for _, step := range []func(*Disk) error{call, func(d *Disk) error { d.PowerLoss(1, 0); return nil }} {
				go func() {
					var err error
					for i := 0; i < 20_000 && err == nil; i++ {
						err = step(d)
					}
					done <- err
				}()
			}
			for range 2 {
				select {
				case err := <-done:
					if err != nil {
						t.Fatal(err)
					}
				case <-time.After(30 * time.Second):
					t.Fatal("deadlock")
				}
			}
		})
	}
}
