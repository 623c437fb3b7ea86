package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	witnessName = "SYNCED"
	// slotSize holds one line: a file's name, size and checksum, then the line's own checksum.
	slotSize = 128
)

const (
	noSlot = iota - 1
	logSlot
	manifestSlot
	slots
)

func slotOf(name string) int {
	switch {
	case strings.HasSuffix(name, ".log"):
		return logSlot
	case strings.HasPrefix(name, "MANIFEST-"):
		return manifestSlot
	default:
		return noSlot
	}
}

// mark says that the first size bytes of a file have the checksum sum.
type mark struct {
	name string
	size int64
	sum  uint32
}

func (m mark) encode() []byte {
	line := fmt.Appendf(nil, "%s %d %d", m.name, m.size, m.sum)
	line = fmt.Appendf(line, " %d", crc32.ChecksumIEEE(line))
	return fmt.Appendf(nil, "%-*s\n", slotSize-1, line)
}

// decodeMark returns the zero mark for a slot that is empty or was torn by a power loss.
func decodeMark(slot []byte) (m mark) {
	if _, err := fmt.Sscan(string(slot), &m.name, &m.size, &m.sum); err != nil || !bytes.Equal(m.encode(), slot) {
		return mark{}
	}
	return m
}

// witness notes in a small file how much of the newest write-ahead log and
// manifest has been synced. Pebble takes damage near the end of either for a
// write that a crash cut short, and silently drops acknowledged commits; the
// witness tells the two apart. A note follows the sync it describes and is not
// synced itself, so it costs little and can be behind but never ahead.
type witness struct {
	mu    sync.Mutex
	file  vfs.File
	marks [slots]mark
}

// openWitness checks the files in dir against the notes of the last run.
func openWitness(disk vfs.FS, dir string) (*witness, error) {
	file, err := disk.OpenReadWrite(disk.PathJoin(dir, witnessName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	w := &witness{file: file}
	if err := w.load(disk, dir); err != nil {
		_ = file.Close()
		return nil, err
	}
	return w, nil
}

func (w *witness) load(disk vfs.FS, dir string) error {
	notes := make([]byte, slots*slotSize)
	if _, err := w.file.ReadAt(notes, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for slot := range w.marks {
		w.marks[slot] = decodeMark(notes[slot*slotSize:][:slotSize])
		if err := w.marks[slot].verify(disk, dir); err != nil {
			return err
		}
	}
	// From here on a power loss cannot bring back notes older than these.
	return w.file.Sync()
}

func (m mark) verify(disk vfs.FS, dir string) error {
	if m.name == "" {
		return nil
	}
	file, err := disk.Open(disk.PathJoin(dir, m.name))
	if errors.Is(err, fs.ErrNotExist) {
		return m.verifyReplaced(disk, dir)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, io.NewSectionReader(file, 0, m.size))
	if err == nil && (size != m.size || sum.Sum32() != m.sum) {
		return fmt.Errorf("%s no longer holds the %d bytes that were synced to it", m.name, m.size)
	}
	return err
}

// verifyReplaced accepts a missing log only if a later one exists. Pebble itself
// reports a missing manifest.
func (m mark) verifyReplaced(disk vfs.FS, dir string) error {
	if slotOf(m.name) != logSlot {
		return nil
	}
	names, err := disk.List(dir)
	if err == nil && !slices.ContainsFunc(names, func(name string) bool {
		return slotOf(name) == logSlot && cmp.Or(cmp.Compare(len(name), len(m.name)), cmp.Compare(name, m.name)) > 0
	}) {
		return fmt.Errorf("%s is missing", m.name)
	}
	return err
}

// sawLog reports whether the directory has held a working store.
func (w *witness) sawLog() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.marks[logSlot].name != ""
}

// note records m, if it is about a file that the witness follows.
func (w *witness) note(m mark) error {
	slot := slotOf(m.name)
	if slot == noSlot {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.write(slot, m)
}

// forget must precede the removal of a file, and also its creation: after a
// crash Pebble can use a name again.
func (w *witness) forget(name string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	slot := slotOf(name)
	if slot == noSlot || w.marks[slot].name != name {
		return nil
	}
	if err := w.write(slot, mark{}); err != nil {
		return err
	}
	return w.file.Sync()
}

func (w *witness) write(slot int, m mark) error {
	w.marks[slot] = m
	_, err := w.file.WriteAt(m.encode(), int64(slot)*slotSize)
	return err
}

func (w *witness) close() error {
	return errors.Join(w.file.Sync(), w.file.Close())
}
