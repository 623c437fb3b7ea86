//go:build race

package sim

import (
	"flag"
	"testing"
)

// TestMain runs only a few seeds. A world has one goroutine, so the only race to find is on something that two worlds share.
func TestMain(m *testing.M) {
	_, _ = flag.Set("test.run", "^TestSeeds$"), flag.Set("seeds", "20")
	m.Run()
}
