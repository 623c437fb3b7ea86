package integration

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func TestADurableSubThatExitsCleanlyRepeatsNothingAfterACrash(t *testing.T) {
	t.Parallel()
	node, lines := startNode(t), randomLines(800, 100)
	node.pub(lines+"next\n", "jobs")
	sameLines(t, node.run("sub", "jobs", "--durable", "r", "--from", "start", "--count", "800"), lines)
	node.kill()
	node.restart()
	sameLines(t, node.run("sub", "jobs", "--durable", "r", "--count", "1"), "next\n")
}

func TestADurableSubFailsIfItsPositionIsNotStored(t *testing.T) {
	t.Parallel()
	dir, disk := filepath.Join(t.TempDir(), "data"), storetest.NewDisk()
	node := must(hearsay.Open(within(t), hearsay.Dir(dir), hearsay.NoListen(), option.Make[hearsay.Option](func(c *wiring.Config) { c.Store.FS = disk })))
	server := api.NewServer(node, api.Options{})
	defer server.Close()
	defer func() { disk.SetFull(false); noError(t, node.Close()) }()
	server.ServeTrusted(must((*wiring.Node)(node).Parts().Dir.ListenSocket()))
	must(node.Publish(within(t), "jobs", []byte("1")))
	for _, name := range []string{"counted", "stopped"} {
		must(node.Subscribe(within(t), "jobs", hearsay.Durable(name), hearsay.FromStart())).Close()
	}
	disk.SetFull(true)

	sub := func(args ...string) *process {
		return startProcess(t, exec.CommandContext(t.Context(), binaryPath(t), append([]string{"--dir", dir, "sub", "jobs", "--durable"}, args...)...))
	}
	counted, stopped := sub("counted", "--count", "1"), sub("stopped")
	noError(t, stopped.await(stopped.stdout, "1\n").cmd.Process.Signal(syscall.SIGTERM))
	for _, p := range []*process{counted, stopped} {
		sameLines(t, p.wait(1), "1\n")
		realSays(t, p.stderr.String(), "their events may come again")
	}
}
