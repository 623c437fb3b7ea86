package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hearsay/hearsay/engine"
)

var noise = func() []byte {
	b := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func key(kind, topic byte, position int) []byte {
	return binary.BigEndian.AppendUint64([]byte{kind, topic}, uint64(position))
}

func runBytes(position, size int) []byte { return noise[position%(1<<20):][:size] }

// appendRun writes a run as PubSub does: its bytes, a record, an index entry and the log's state.
func appendRun(topic byte, position, size int) []engine.Write {
	return []engine.Write{
		{Key: key('r', topic, position), Value: runBytes(position, size)},
		{Key: key('m', topic, position), Value: runBytes(position, 80)},
		{Key: key('i', topic, position), Value: runBytes(position, 8)},
		{Key: key('s', topic, 0), Value: key('s', topic, position)},
	}
}

func trim(topic byte, from, to int) (writes []engine.Write) {
	for _, kind := range []byte("rmi") {
		writes = append(writes, engine.Write{Key: key(kind, topic, from), End: key(kind, topic, to), Delete: true})
	}
	return writes
}

// readLog checks that topic 0 holds whole runs from position 0 on, and counts them.
func readLog(s *Store, size int) (runs int, wrong, err error) {
	var counts [3]int
	for i, part := range []struct {
		kind byte
		size int
	}{{'r', size}, {'m', 80}, {'i', 8}} {
		err := s.Scan(key(part.kind, 0, 0), key(part.kind, 1, 0), func(k, v []byte) bool {
			if !bytes.Equal(k, key(part.kind, 0, counts[i])) || !bytes.Equal(v, runBytes(counts[i], part.size)) {
				wrong = fmt.Errorf("entry %d of %c is wrong: key %x, %d bytes", counts[i], part.kind, k, len(v))
			}
			counts[i]++
			return wrong == nil
		})
		if err != nil || wrong != nil {
			return 0, wrong, err
		}
	}
	if counts[0] != counts[1] || counts[0] != counts[2] {
		wrong = fmt.Errorf("a commit is there in part: %v", counts)
	}
	return counts[0], wrong, nil
}

func wantRuns(t testing.TB, s *Store, size, least, most int) {
	t.Helper()
	runs, wrong, err := readLog(s, size)
	if err != nil || wrong != nil || runs < least || runs > most {
		t.Fatalf("read %d runs, want %d to %d (wrong: %v, error: %v)", runs, least, most, wrong, err)
	}
}

func open(t testing.TB, path string, disk vfs.FS) *Store {
	t.Helper()
	s, err := Open(path, Options{FS: disk})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
