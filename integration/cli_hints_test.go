package integration

import "testing"

func TestCLISaysWhatWasMeant(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	says := func(status int, text string, args ...string) {
		t.Helper()
		p := node.start(nil, args...)
		if p.wait(status); !p.stderr.contains(text) {
			t.Errorf("%q: got %s, want %q", args, p.stderr, text)
		}
	}
	says(2, "did you mean pub?", "publish", "chat", "hello")
	says(2, "did you mean --peer?", "pub", "chat", "hello", "--peers", "x")
	says(2, "did you mean --group?", "reply", "chat", "--queue", "x")
	says(2, "did you mean --json?", "status", "-json")

	node.pub("1\n2\n", "jobs")
	node.pub("1\n", "other")
	node.run("sub", "jobs", "--durable", "w", "--from", "start", "--count", "1")
	says(0, `"w" goes on from its position`, "sub", "jobs", "--durable", "w", "--from", "start", "--count", "1")
	says(0, "also keeps a position on jobs", "sub", "other", "--durable", "w", "--from", "start", "--count", "1")
	says(0, "add --durable", "sub", "jobs", "--group", "w", "--from", "start", "--count", "1")

	node.sub("jobs", "--durable", "busy")
	// The timeout is shorter than the node's usual wait for the other reader. On a slow machine it can end before any answer.
	for try := 1; ; try++ {
		p := node.start(nil, "sub", "jobs", "--durable", "busy", "--timeout", "500ms")
		if p.wait(1); p.stderr.contains("in use") {
			break
		} else if try == 20 {
			t.Fatalf("got %s", p.stderr)
		}
	}
}
