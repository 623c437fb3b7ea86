package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
)

func everyByte() []byte {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return all
}

func TestCLIKeepsEveryByte(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	for i, payload := range [][]byte{everyByte(), bytes.Repeat(everyByte(), hearsay.MaxPayload/256), make([]byte, hearsay.MaxPayload)} {
		topic, file := fmt.Sprint("bytes.", i), filepath.Join(t.TempDir(), "payload")
		if err := os.WriteFile(file, payload, 0o600); err != nil {
			t.Fatal(err)
		}
		nodes[0].run("pub", topic, "--file", file)
		read := []string{"sub", topic, "--from", "start", "--count", "1"}
		sameLines(t, nodes[1].run(read...), string(payload)+"\n")
		sameLines(t, nodes[1].run(append(read, "--raw")...), string(payload))
		event := decodeLines[printedEvent](t, nodes[1].run(append(read, "--json")...))[0]
		sameLines(t, event.Data+string(event.Base64), string(payload))
	}
	nodes[0].pub("\ufeffa\r\n\n\r\n"+string(everyByte()), "lines")
	sameLines(t, nodes[1].run("sub", "lines", "--from", "start", "--count", "5"), "\ufeffa\n\n\n"+string(everyByte())+"\n")
}

func TestCLIStopsAtALineThatIsTooLong(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	good := numberedLines(1, 39, 1) + strings.Repeat("x", hearsay.MaxPayload) + "\n"
	for topic, flags := range map[string][]string{"batched": nil, "receipts": {"--json"}} {
		pub := node.start(strings.NewReader(good+strings.Repeat("x", 2411724)+"\nnever\n"), append([]string{"pub", topic}, flags...)...)
		pub.wait(1)
		sameLines(t, pub.stderr.String(), "hearsay: line 41 is 2.3 MiB and an event holds at most 1 MiB; lines 1-40 were published\n")
		pub = node.start(strings.NewReader(good), "pub", topic, "--file", "-")
		if pub.wait(1); !pub.stderr.contains("an event holds at most 1 MiB") {
			t.Errorf("got %s", pub.stderr)
		}
		node.run("pub", topic, "small")
		sameLines(t, node.run("sub", topic, "--from", "start", "--count", "41"), good+"small\n")
	}
}

func TestCLIPublishesEachLineAsItComes(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	sub := node.sub("chat")
	stdin, typing := openPipe(t)
	pub := node.start(stdin, "pub", "chat")
	for _, step := range [][2]string{{"one\nt", "one\n"}, {"wo\r", "one\n"}, {"\n", "one\ntwo\n"}} {
		_, _ = typing.WriteString(step[0])
		sub.await(sub.stdout, step[1])
	}
	_ = pub.cmd.Process.Signal(os.Interrupt)
	if pub.wait(1); !pub.stderr.contains("hearsay: interrupted; line") {
		t.Errorf("got %s", pub.stderr)
	}
}

func TestCLIEndsQuietlyWhenItsReaderDoes(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	node.pub("1\n", "quiet")
	node.pub(numberedLines(1, 20_000, 100), "busy")
	commands := [][]string{{"sub", "busy", "--from", "start"}, {"export", "busy"}}
	// With no second event to write, only a poll of the pipe ends this one. macOS answers
	// polls differently, and the poll was written for it too, but has been run only on Linux.
	if runtime.GOOS != "windows" {
		commands = append(commands, []string{"sub", "quiet", "--from", "start"})
	}
	head := func(cmd *process, out, in *os.File) {
		_ = in.Close()
		if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
			cmd.fatalf("%v", err)
		}
		_ = out.Close()
	}
	for _, args := range commands {
		out, in := openPipe(t)
		cmd := node.command(args...)
		cmd.Stdout = in
		p := startProcess(t, cmd)
		head(p, out, in)
		p.wait(0)
		sameLines(t, strings.TrimPrefix(p.stderr.String(), "subscribed\n"), "")
	}

	// For pub, success would mean that all of its input is durable.
	out, in := openPipe(t)
	cmd := node.command("pub", "receipts", "--json")
	cmd.Stdin, cmd.Stdout = strings.NewReader(numberedLines(1, 20_000, 1)), in
	pub := startProcess(t, cmd)
	head(pub, out, in)
	if pub.wait(1); !pub.stderr.contains("standard output was closed; line") {
		t.Errorf("got %s", pub.stderr)
	}
}

func TestCLIReportsWhatRetentionRemoved(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--retain-events", "10", "--retain-bytes", "500MB", "--retain-age", "7d", "--retain-total", "1GiB")
	node.pub(numberedLines(1, 100, 1), "log")
	node.awaitStatus("retention has run", func(s hearsay.Status) bool { return s.Topics[0].Events == 10 })
	sub := node.sub("log", "--from", "start", "--count", "10")
	sameLines(t, sub.wait(0), numberedLines(91, 100, 1))
	sameLines(t, sub.stderr.String(), fmt.Sprintf("subscribed\nhearsay: gap in log: missed 90 events, seq 1-90 of %s (retention)\n", node.status().Name))

	lines := decodeLines[printedEvent](t, node.run("sub", "log", "--from", "start", "--count", "1", "--json"))
	if gap := lines[0].Gap; len(lines) != 2 || gap == nil || gap.First != 1 || gap.Last != 90 || gap.Count != 90 || lines[1].Seq != 91 {
		t.Errorf("got %+v", lines)
	}
}

func TestCLIReportsAFork(t *testing.T) {
	t.Parallel()
	node, witness := startNode(t), startNode(t)
	node.run("pub", "chat", "shared")
	node.stop()
	backup := filepath.Join(t.TempDir(), "backup")
	if err := os.CopyFS(backup, os.DirFS(node.dir)); err != nil {
		t.Fatal(err)
	}
	plain, asJSON := witness.sub("chat", "--from", "start"), witness.sub("chat", "--from", "start", "--json")
	node.restart()
	node.run("pub", "chat", "original")
	node.run("peers", "add", witness.addrs[0])
	plain.await(plain.stdout, "original")
	node.stop()

	node.dir = backup
	node.restart()
	node.run("pub", "chat", "restored")
	node.run("peers", "add", witness.addrs[0])
	plain.await(plain.stderr, "hearsay: fork in chat: ")
	lines := decodeLines[printedEvent](t, asJSON.await(asJSON.stderr, "fork in chat").stop())
	if !slices.ContainsFunc(lines, func(line printedEvent) bool { return line.Fork != nil && line.Fork.Seq == 2 }) {
		t.Errorf("got %+v", lines)
	}
}

func TestCLIGroupSharesTheWork(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	first, second := node.sub("jobs", "--group", "g", "--count", "300"), node.sub("jobs", "--group", "g", "--count", "700")
	node.pub(numberedLines(1, 1000, 4), "jobs")
	sameLines(t, strings.Join(slices.Sorted(strings.Lines(first.wait(0)+second.wait(0))), ""), numberedLines(1, 1000, 4))
}

func TestCLIOverflowPolicies(t *testing.T) {
	t.Parallel()
	const total = 20_000
	node := startNode(t)
	for _, policy := range []string{"drop-oldest", "reject-new", "disconnect"} {
		// Nobody reads the pipe until all is published, which is more than the buffers on the way hold.
		out, in := openPipe(t)
		cmd := node.command("sub", policy, "--json", "--max-bytes", "32KiB", "--overflow", policy)
		cmd.Stdout = in
		sub := startProcess(t, cmd)
		sub.await(sub.stderr, "subscribed")
		_ = in.Close()
		node.pub(numberedLines(1, total, 100), policy)
		var read, dropped uint64
		for lines := bufio.NewScanner(out); read+dropped < total && lines.Scan(); {
			if line := decodeLines[printedEvent](t, lines.Text())[0]; line.Gap != nil {
				dropped += line.Gap.Count
			} else {
				read++
			}
		}
		if policy == "disconnect" {
			if sub.wait(1); !sub.stderr.contains("slow reader") {
				t.Errorf("got %s", sub.stderr)
			}
		} else if sub.stop(); dropped == 0 || read+dropped != total {
			t.Errorf("%s: read %d and was told of %d dropped", policy, read, dropped)
		}
	}
}

func TestCLIRequestsCrossARelay(t *testing.T) {
	t.Parallel()
	needTools(t, "sh", "tr")
	nodes := startLine(t, 3)
	for _, c := range []struct {
		how  []string
		want string
	}{
		{[]string{"pong"}, "pong\n"},
		{[]string{"--echo"}, "ping\n"},
		{[]string{"--group", "g", "--", "tr", "a-z", "A-Z"}, "PING\n"},
	} {
		topic := "ask." + strings.TrimSpace(c.want)
		reply := nodes[2].start(nil, append([]string{"reply", topic, "--count", "3"}, c.how...)...)
		reply.await(reply.stderr, "subscribed")
		sameLines(t, nodes[0].run("request", topic, "ping", "--timeout", "1m"), c.want)
		sameLines(t, nodes[2].start(strings.NewReader("ping"), "request", topic, "--raw").wait(0)+"\n", c.want)
		sameLines(t, nodes[0].run("request", topic, "ping", "--timeout", "1m", "--peer", nodes[0].addrs[0]), c.want)
		reply.wait(0)
	}

	reply := nodes[0].start(nil, "reply", "picky", "--", "sh", "-c", `read word; test "$word" = good && printf yes`)
	reply.await(reply.stderr, "subscribed")
	nodes[0].run("pub", "picky", "bad")
	sameLines(t, nodes[0].run("request", "picky", "good"), "yes\n")
	reply.await(reply.stderr, "request 1 has no reply: sh: exit status 1").stop()
}
