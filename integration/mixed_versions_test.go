package integration

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// firstRelease is the commit whose nodes speak only version 1 of the protocol.
const firstRelease = "692f3a38142f5235e619045cfc2dd7bea9b2aeeb"

var buildFirstRelease = sync.OnceValues(func() (string, error) {
	archive, err := exec.CommandContext(context.Background(), "git", "-C", "..", "archive", "--format=zip", "-0", firstRelease).Output()
	if err != nil {
		return "", fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return "", err
	}
	source := filepath.Join(binaryDir, "first-release")
	if err := os.CopyFS(source, files); err != nil {
		return "", err
	}
	// It has the race detector if the tests do, because the libraries are already compiled that way.
	path := filepath.Join(source, "hearsay.exe")
	build := exec.CommandContext(context.Background(), "go", "-C", source, "build", fmt.Sprint("-race=", racing()), "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/hearsay")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the first release: %w\n%s", err, out)
	}
	return path, nil
})

// firstReleasePath returns the first release's binary, which is built on first use.
func firstReleasePath(t *testing.T) string {
	t.Helper()
	needTools(t, "git")
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", firstRelease).Run() != nil {
		giveUp := t.Skipf
		if os.Getenv("CI") != "" {
			giveUp = t.Fatalf
		}
		giveUp("this test needs a clone that has commit %.7s; if it is shallow, run git fetch --unshallow", firstRelease)
	}
	path, err := buildFirstRelease()
	noError(t, err)
	return path
}

// Each name gives the versions of a publisher, a relay and a reader.
func TestMixedVersions(t *testing.T) {
	t.Parallel()
	binaries := map[string]string{"old": firstReleasePath(t), "new": binaryPath(t)}
	mixes := []string{"old-new-old", "new-old-new", "old-old-new", "old-new-new", "new-new-old", "new-old-old"}
	tests := map[string]func(*testing.T){}
	for _, mix := range mixes[:scale(len(mixes), 2)] { // the first two have each version in each role
		versions := strings.Split(mix, "-")
		tests[mix] = func(t *testing.T) {
			l := mixedLine{t: t, a: startLineNode(t, binaries[versions[0]])}
			l.b = l.a.extend(t, binaries[versions[1]], proxy.Shape{})
			l.c = l.b.extend(t, binaries[versions[2]], proxy.Shape{})
			past := randomLines(1500, 1000)
			l.a.pub(past, "past")
			aged := time.Now().Add(sparedAge)

			l.liveBothWays()
			l.backlog()
			l.largestEvent()
			l.requests()
			l.idle(max(time.Until(aged), 4*time.Second))
			l.pastBehindNow(past)
			l.restarts()
			l.retentionGap()
			l.wantNothingInvalid(l.a, l.b, l.c)
		}
	}
	together(t, tests)
}

type mixedLine struct {
	t       *testing.T
	a, b, c *lineNode
}

func (l mixedLine) liveBothWays() {
	atA, atC := l.a.sub("live", "--count", "2"), l.c.sub("live", "--count", "2")
	l.a.pub("question", "live")
	atC.await(atC.stdout, "question\n")
	l.c.pub("answer", "live")
	wantLines(l.t, atA, "question\nanswer\n")
	wantLines(l.t, atC, "question\nanswer\n")
}

// backlog is text, which nodes may compress only where both can.
func (l mixedLine) backlog() {
	var lines strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&lines, "%0500d\n", i+1)
	}
	text := lines.String()
	l.a.pub(text, "backlog")
	wantLines(l.t, l.c.read("backlog", text), text)
}

func (l mixedLine) largestEvent() {
	event := randomLines(1, 1<<20)
	reader := l.c.read("large", event)
	l.a.pub(event, "large")
	wantLines(l.t, reader, event)
}

func (l mixedLine) requests() {
	for topic, ends := range map[string][2]*lineNode{"ask.a": {l.a, l.c}, "ask.c": {l.c, l.a}} {
		replier := ends[0].start(nil, "reply", topic, "--echo", "--count", "1")
		replier.await(replier.stderr, "\n")
		sameLines(l.t, strings.TrimSpace(ends[1].run("request", topic, "ping", "--timeout", patience.String())), "ping")
		replier.wait(0)
	}
}

// idle guards against a quiet node that a released one, which expects pings, takes for stalled.
func (l mixedLine) idle(span time.Duration) {
	well := func() bool {
		peers := slices.Concat(l.a.status().Peers, l.b.status().Peers, l.c.status().Peers)
		return len(peers) == 4 && !slices.ContainsFunc(peers, func(p hearsay.Peer) bool { return !p.Connected || p.Stalled })
	}
	eventually(l.t, "every link is well", well)
	throughout(l.t, span, "no link is down or stalled", well)
}

func (l mixedLine) pastBehindNow(past string) {
	fromNow, first := l.b.follow(l.a, "past")
	if held := l.b.held("past"); held != 1 {
		l.t.Fatalf("the relay has %d events, so it has no past to fetch", held)
	}
	wantLines(l.t, l.c.read("past", past+first), past+first)
	sameLines(l.t, fromNow.stop(), first)
}

func (l mixedLine) restarts() {
	reader, want := l.c.follow(l.a, "restarts")
	l.wantNothingInvalid(l.a, l.b, l.c) // a restart clears the counts
	l.b.kill()
	l.a.pub("relay down", "restarts")
	l.b.restart()
	reader.await(reader.stdout, "relay down\n")
	sameLines(l.t, reader.stop(), want+"relay down\n")

	l.c.kill()
	l.a.pub("reader down", "restarts")
	l.c.restart()
	want += "relay down\nreader down\n"
	wantLines(l.t, l.c.read("restarts", want), want)
}

func (l mixedLine) retentionGap() {
	l.wantNothingInvalid(l.a)
	l.a.stop()
	l.a.flags = []string{"--retain-events", "10"}
	l.a.restart()
	payloads := netNumbered(1, 100, 0)
	l.a.pub(strings.Join(payloads, "\n"), "trimmed")
	eventually(l.t, "the publisher has trimmed", func() bool { return l.a.held("trimmed") == 10 })

	reader := l.c.sub("trimmed", "--from", "start", "--count", "10")
	sameLines(l.t, reader.wait(0), strings.Join(payloads[90:], "\n")+"\n")
	if !reader.stderr.contains("missed 90 events, seq 1-90") || !reader.stderr.contains("(retention)") {
		reader.fatalf("was not told of the gap")
	}
}

func (l mixedLine) wantNothingInvalid(nodes ...*lineNode) {
	for _, node := range nodes {
		if refusals := node.status().Refusals; refusals.Invalid > 0 {
			node.fatalf("refused records as invalid: %+v", refusals)
		}
	}
}
