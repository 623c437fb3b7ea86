// Package integration tests whole networks, and the real binary.
package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	_ "github.com/hearsay/hearsay/internal/cli" // so that go test knows when the binary has changed
)

var binaryDir string

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "hearsay-bin"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaryDir) }()
	m.Run()
}

// buildBinary builds with the race detector if the tests have it.
var buildBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "hearsay")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", racing()), "-buildvcs=false", "-ldflags=-s -w", "-o", path, "../cmd/hearsay")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the binary: %w\n%s", err, out)
	}
	return path, nil
})

// binaryPath returns the real binary, which is built on first use.
func binaryPath(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
