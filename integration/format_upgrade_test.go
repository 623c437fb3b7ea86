package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/storage/store"
)

// formatScan visits the stored values of one kind of key. It opens a copy, since opening a store changes its files.
func formatScan(t *testing.T, fixture string, kind byte, visit func(value []byte)) {
	s := must(store.Open(filepath.Join(formatCopy(t, fixture), "log"), store.Options{}))
	noError(t, s.Scan([]byte{kind}, []byte{kind + 1}, func(_, value []byte) bool {
		visit(value)
		return true
	}))
	noError(t, s.Close())
}

func formatRequireMarks(t *testing.T, fixture string, file, inStore int) {
	t.Helper()
	var node pb.StoredNode
	formatScan(t, fixture, journal.KeyNode, func(value []byte) { noError(t, proto.Unmarshal(value, &node)) })
	text := string(must(os.ReadFile(filepath.Join(fixture, "data", "FORMAT"))))
	if stored := int(max(node.Format, 1)); text != fmt.Sprintf("hearsay-format %d\n", file) || stored != inStore {
		t.Fatalf("FORMAT says %q and the store %d, want %d and %d", text, stored, file, inStore)
	}
}

// formatFirst returns a copy of the whole fixture of format 1.
func formatFirst(t *testing.T) string {
	fixture := t.TempDir()
	noError(t, os.CopyFS(fixture, os.DirFS(filepath.Join(formatFixtures, "1"))))
	formatRequireMarks(t, fixture, 1, 1)
	return fixture
}

// formatUpgrade starts and stops a node in the fixture itself, which must leave both marks at the present format.
func formatUpgrade(t *testing.T, fixture string) {
	node, neighbour := formatStart(t, filepath.Join(fixture, "data"))
	noError(t, node.Close())
	noError(t, neighbour.Close())
	formatRequireMarks(t, fixture, formatCurrent(t), journal.Format)
}

func TestFormatOneIsMarkedWhenOpenedAndThenReadWhole(t *testing.T) {
	fixture := formatFirst(t)
	formatUpgrade(t, fixture)
	formatRequireWhole(t, fixture)
}

func TestFormatOneIsReadWholeAfterACrashBetweenItsTwoMarks(t *testing.T) {
	fixture := formatFirst(t)
	// This is all that a node does before it opens the store.
	noError(t, must(datadir.Open(filepath.Join(fixture, "data"))).Close())
	formatRequireMarks(t, fixture, formatCurrent(t), 1)
	formatRequireWhole(t, fixture)
	formatUpgrade(t, fixture)
}
