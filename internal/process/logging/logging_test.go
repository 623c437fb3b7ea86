package logging

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
)

// written returns what go-log wrote while log ran.
func written(t *testing.T, log func()) string {
	t.Helper()
	pipe := golog.NewPipeReader(golog.PipeFormat(golog.PlaintextOutput))
	go func() {
		log()
		_ = pipe.Close()
	}()
	text, err := io.ReadAll(pipe)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPeersTextStaysText(t *testing.T) {
	const sent = "one\ntwo\x1b[2J\u009b\u202e\xff"
	for name, log := range map[string]*slog.Logger{"ours": Logger("text"), "libp2p's": gologshim.Logger("swarm-test")} {
		line := written(t, func() {
			log.With("bound", sent).Error(sent, "err", errors.New("cause "+sent), slog.Group("group", "inner", sent))
		})
		if strings.Count(line, "\n") != 1 || strings.ContainsAny(line, "\x1b\u009b\u202e\ufffd") {
			t.Errorf("%s logger let controls through: %q", name, line)
		}
		if strings.Count(line, "two") != 4 || !strings.Contains(line, "cause one") {
			t.Errorf("%s logger lost text: %q", name, line)
		}
	}
}

func TestOnlyAClosedListenerGoesUnlogged(t *testing.T) {
	swarm := gologshim.Logger("swarm-test")
	text := written(t, func() {
		swarm.Error("swarm listener accept error", "err", errors.New("listener closed"))
		swarm.Error("swarm listener accept error", "err", errors.New("too many open files"))
	})
	if strings.Contains(text, "listener closed") || !strings.Contains(text, "too many open files") {
		t.Errorf("got %q", text)
	}
}

func TestSetLevelCoversOurSubsystemsOnly(t *testing.T) {
	before, library := Logger("before"), Library("library")
	if err := SetLevel(" INFO\r\n"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = SetLevel("error") })
	text := written(t, func() {
		before.Info("shown")
		before.Debug("hidden")
		Logger("hearsay/after").Info("shown")
		library.Info("hidden")
	})
	if !strings.Contains(text, "\thearsay/before\t") || !strings.Contains(text, "\thearsay/after\t") || strings.Contains(text, "hidden") {
		t.Errorf("got %q", text)
	}
	if err := SetLevel("loud"); err == nil || !strings.Contains(err.Error(), "debug, info") {
		t.Errorf("an unknown level gave %v", err)
	}
}
