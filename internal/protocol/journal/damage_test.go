package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
)

// filled returns an owner whose store has one log of a run, a fork and another run.
func filled() *owner {
	o, p := &owner{store: &store{}}, publishers[0]
	_, err := o.start()
	must(err)
	l := o.disk.NewLog(1, topic)
	c := l.Track(p.id, p.advert)
	l.AppendRun(c, p.run(1), runLen, 1, 1)
	l.AppendFork(c, p.fork, 2)
	l.AppendRun(c, p.run(runLen+1), 2*runLen, 3, 3)
	must(o.store.Commit(o.disk.Take().Writes))
	return o
}

// readAll restarts and reads all that filled stored, up to the first error.
func readAll(o *owner) error {
	logs, err := o.start()
	if err != nil {
		return err
	}
	l := logs[0]
	for pos := l.First; pos < l.End; pos++ {
		e, err := entryAt(l, pos)
		if err == nil {
			_, err = bodyOf(l, e)
		}
		if err != nil {
			return err
		}
	}
	_, err = read(func() (uint64, error) { return l.Find(l.Chains[0], 2*runLen) })
	return err
}

func TestDamageIsReported(t *testing.T) {
	if err := readAll(filled()); err != nil {
		t.Fatal(err)
	}
	damages := []struct {
		name, kinds string              // the first bytes of the keys that it applies to
		apply       func([]byte) []byte // nil deletes the record
	}{
		{"garbage", "lcmri", func(v []byte) []byte { return bytes.Repeat([]byte{0xff}, len(v)) }},
		{"cut short", "lcmri", func(v []byte) []byte { return v[:len(v)-1] }},
		{"one bit", "r", func(v []byte) []byte { return append(bytes.Clone(v[:len(v)-1]), v[len(v)-1]^1) }},
		{"missing", "mri", nil},
	}
	rows := filled().store.rows
	for _, damage := range damages {
		for i, row := range rows {
			// readAll looks up only the last record of the index.
			if !bytes.Contains([]byte(damage.kinds), row.Key[:1]) || row.Key[0] == 'i' && rows[i+1].Key[0] == 'i' {
				continue
			}
			t.Run(fmt.Sprintf("%s/%c%d", damage.name, row.Key[0], i), func(t *testing.T) {
				o := filled()
				if damage.apply == nil {
					o.store.rows = slices.Delete(o.store.rows, i, i+1)
				} else {
					o.store.rows[i].Value = damage.apply(o.store.rows[i].Value)
				}
				if err := readAll(o); !errors.Is(err, engine.ErrDamaged) {
					t.Fatalf("got error %v, want ErrDamaged", err)
				}
			})
		}
	}
}

func TestAnEntryOfAPublisherWithNoChainIsDamage(t *testing.T) {
	o := filled()
	o.store.rows = slices.DeleteFunc(o.store.rows, func(row engine.Write) bool { return row.Key[0] == 'c' })
	if err := readAll(o); !errors.Is(err, engine.ErrDamaged) {
		t.Fatalf("got error %v, want ErrDamaged", err)
	}
}
