package integration

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// goSources returns at least that many lines of the Go distribution's own sources.
func goSources(t *testing.T, atLeast int) (text string, lines int) {
	root := strings.TrimSpace(startProcess(t, exec.CommandContext(t.Context(), "go", "env", "GOROOT")).wait(0))
	var all strings.Builder
	err := filepath.WalkDir(filepath.Join(root, "src")+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" {
			return err
		} else if lines >= atLeast {
			return fs.SkipAll
		}
		source, err := os.ReadFile(path)
		all.Write(source)
		lines += strings.Count(string(source), "\n")
		return err
	})
	if err != nil || lines < atLeast {
		t.Fatalf("found %d lines in %s: %v", lines, root, err)
	}
	return all.String()[:strings.LastIndex(all.String(), "\n")+1], lines
}

func TestBinaryCarriesALargeTextAndALateNodeGetsItAll(t *testing.T) {
	t.Parallel()
	text, lines := goSources(t, scale(200_000, 20_000))
	want, count := strings.ReplaceAll(text, "\r\n", "\n"), strconv.Itoa(lines)
	nodes := startLine(t, 3)
	var subs []*process
	for _, node := range nodes {
		subs = append(subs, node.sub("src", "--count", count))
	}
	nodes[0].pub(text, "src")
	for _, sub := range subs {
		sameLines(t, sub.wait(0), want)
	}

	nodes[0].stop()
	late := startNode(t, "--peer", nodes[2].addrs[0])
	sameLines(t, late.run("sub", "src", "--from", "start", "--count", count), want)
}

func TestBinaryDeliversTheFirstEventAfterSubscribed(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 3)
	for round := range scale(12, 6) {
		// New topics and used ones, in both directions, and from temporary nodes.
		topic, message := fmt.Sprint("first.", round), fmt.Sprint("round ", round)
		from, to := nodes[round%2*2], nodes[2-round%2*2]
		var subFlags, pubFlags []string
		switch round % 3 {
		case 1:
			subFlags = []string{"--peer", to.addrs[round%2]}
		case 2:
			pubFlags = []string{"--peer", from.addrs[round%2]}
		}
		middle := nodes[1].sub(topic, "--count", "1")
		far := to.sub(append(subFlags, topic, "--count", "1")...)
		from.pub(message, append(pubFlags, topic)...)
		sameLines(t, far.wait(0)+middle.wait(0), message+"\n"+message+"\n")

		again := to.sub(topic)
		from.pub("again", topic)
		again.await(again.stdout, "again\n").stop()
	}
}

// Each node answers every event of the others, to a depth of three: "1a" gets "1a<b", which gets "1a<b<c".
func TestBinaryNeverShowsAnAnswerBeforeItsQuestion(t *testing.T) {
	t.Parallel()
	const questions, total = 40, 3 * 40 * (1 + 2 + 4 + 8)
	nodes := startLine(t, 3)
	seen := make([][]string, len(nodes))
	var talkers sync.WaitGroup
	var processes []*process
	ready := make(chan struct{})
	for i, node := range nodes {
		name := string(rune('a' + i))
		heard, hearing := openPipe(t)
		saying, say := openPipe(t)
		cmd := node.command("sub", "talk", "--count", strconv.Itoa(total))
		cmd.Stdout = hearing
		sub := startProcess(t, cmd)
		processes = append(processes, sub.await(sub.stderr, "subscribed"), node.start(saying, "pub", "talk"))
		_ = hearing.Close()
		talkers.Go(func() {
			defer func() { _ = say.Close() }()
			select {
			case <-ready:
			case <-t.Context().Done():
				return
			}
			_, _ = fmt.Fprintln(say, "0"+name)
			for lines := bufio.NewScanner(heard); lines.Scan(); {
				line := lines.Text()
				seen[i] = append(seen[i], line)
				if n, err := strconv.Atoi(strings.TrimSuffix(line, name)); err == nil && n+1 < questions {
					_, _ = fmt.Fprintf(say, "%d%s\n", n+1, name)
				} else if !strings.HasSuffix(line, name) && strings.Count(line, "<") < 3 {
					_, _ = fmt.Fprintln(say, line+"<"+name)
				}
			}
		})
	}
	close(ready)
	for _, p := range processes {
		p.wait(0)
	}
	talkers.Wait()
	for i, lines := range seen {
		before := map[string]bool{}
		for _, line := range lines {
			if cut := strings.LastIndex(line, "<"); before[line] || cut >= 0 && !before[line[:cut]] {
				t.Fatalf("node %d saw %q twice, or before its question", i, line)
			}
			before[line] = true
		}
		if len(before) != total {
			t.Errorf("node %d saw %d events, want %d", i, len(before), total)
		}
	}
}

// BenchmarkBinaryPipe measures `pub | sub` through a node on disk, for events of 32 bytes.
func BenchmarkBinaryPipe(b *testing.B) {
	const events = 1_000_000
	node, input := startNode(b), strings.Repeat(strings.Repeat("x", 32)+"\n", events)
	for b.Loop() {
		sub := node.sub("fast", "--count", strconv.Itoa(events))
		node.pub(input, "fast")
		sameLines(b, sub.wait(0), input)
	}
	b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
}
