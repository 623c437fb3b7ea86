package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/storage/datadir"
)

const (
	formatFixtures = "testdata/format"
	// formatNext is published on every topic, and so ends each reading.
	formatNext = "next"
)

// formatContents is a fixture's contents.json.
type formatContents struct {
	Topics []string
	// Deleted is a topic that the node owned.
	Deleted string
	// Durables has each durable reader's topic, and Positions a saved position for some topics.
	Durables, Positions map[string]string
	Exports             []string
	// Queues has each queue's topic.
	Queues map[string]string `json:",omitempty"`
	// Tables are the topics with values. Each has had the put "first" of the key "retried", under that dedupe ID.
	Tables []string `json:",omitempty"`
	// Read is what each way of reading gives, a line for each thing.
	Read map[string][]string
}

// formatForEver keeps a fixture's events from growing too old.
var formatForEver = hearsay.Retain(hearsay.Retention{Age: 150 * 365 * 24 * time.Hour})

// formatKey returns a key whose secret is one byte repeated.
func formatKey(b byte) identity.Key {
	return identity.KeyFromSeed([32]byte(bytes.Repeat([]byte{b}, 32)))
}

func formatOpen(t *testing.T, options ...hearsay.Option) *hearsay.Node {
	node := must(hearsay.Open(t.Context(), options...))
	t.Cleanup(func() { noError(t, node.Close()) })
	return node
}

// formatNeighbour opens the node that a fixture's address book names.
func formatNeighbour(t *testing.T, publisher identity.Key) *hearsay.Node {
	return formatOpen(t, hearsay.Keys(formatKey(3), publisher), hearsay.Listen("/ip4/127.0.0.1/tcp/0"), formatForEver)
}

func formatCopy(t *testing.T, fixture string) string {
	dir := filepath.Join(t.TempDir(), "data")
	noError(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "data"))))
	return dir
}

// formatCurrent returns the format that this version writes.
func formatCurrent(t *testing.T) int {
	dir := must(datadir.Open(t.TempDir()))
	noError(t, dir.Close())
	return must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(filepath.Join(dir.Path(), "FORMAT")))))[1]))
}

// formatStart opens a fixture's data directory, and the neighbour that it remembers.
func formatStart(t *testing.T, dir string) (node, neighbour *hearsay.Node) {
	// The remembered port may be anyone's by now, so the neighbour's present one takes its place.
	neighbour = formatNeighbour(t, identity.NewKey())
	book, address := filepath.Join(dir, "peers.json"), regexp.MustCompile(`/ip4/127\.0\.0\.1/tcp/\d+`)
	noError(t, os.WriteFile(book, address.ReplaceAll(must(os.ReadFile(book)), []byte(address.FindString(neighbour.Addrs()[0]))), 0o600))
	node = formatOpen(t, hearsay.Dir(dir), hearsay.Discover(), formatForEver)
	eventually(t, "the node finds its neighbour in the address book", func() bool { return node.Status().Nodes == 2 })
	return node, neighbour
}

// formatRead opens a copy of a fixture, publishes on every topic, and reads it whole.
func formatRead(t *testing.T, fixture string, contents formatContents) map[string][]string {
	ctx, dir, read := within(t), formatCopy(t, fixture), map[string][]string{}
	note := func(key, format string, args ...any) { read[key] = append(read[key], fmt.Sprintf(format, args...)) }

	node, neighbour := formatStart(t, dir)

	note("keys", "node %s, publisher %s", node.ID(), node.PublisherID())
	for _, topic := range node.Topics() {
		if topic.Name != "" {
			continue // nobody owns a name, so its adverts lapse
		}
		note("owned topics", "%s: mine %t, tags %q, granted %s, revoked %s", topic.ID, topic.Mine, topic.Tags, topic.Publishers, topic.Revoked)
		if topic.Private {
			note("invitations", "%s", must(node.Invitation(topic.ID.String())))
		}
		if topic.Mine {
			noError(t, node.Grant(ctx, topic.ID.String(), neighbour.PublisherID()))
		}
	}
	for _, durable := range node.Durables() {
		note("durable readers", "%s of %q lags by %d", durable.Name, durable.Patterns, durable.Lag)
	}
	for _, topic := range contents.Tables {
		again := must(node.Put(ctx, topic, "retried", []byte("first"), hearsay.Dedupe("retried")))
		note("retries", "seq %d, duplicate %t", again.Seq, again.Duplicate)
		for value, err := range node.Values(ctx, topic, ">") {
			noError(t, err)
			note("values of "+topic, "%s is %q with %v, from %s, with %d conflicts", value.Key(), value.Data, value.Headers(), value.Publisher, len(value.Conflicts()))
		}
		_, err := node.Get(ctx, topic, "gone")
		note("deletions", "remembered: %t", errors.Is(err, hearsay.ErrNoValue) && strings.Contains(err.Error(), "deleted"))
	}
	for _, topic := range contents.Topics {
		must(node.Publish(ctx, topic, []byte(formatNext)))
		read["topic "+topic] = formatEvents(ctx, t, node, topic, hearsay.FromStart())
	}
	if _, err := node.Publish(ctx, contents.Deleted, nil); !errors.Is(err, hearsay.ErrTopicDeleted) {
		t.Errorf("publishing on the deleted topic gave %v", err)
	}
	for name, topic := range contents.Durables {
		read["durable reader "+name] = formatEvents(ctx, t, node, topic, hearsay.Durable(name))
	}
	for name, topic := range contents.Queues {
		read["queue "+name] = formatEvents(ctx, t, node, topic, hearsay.Queue(name))
	}
	for topic, text := range contents.Positions {
		var position hearsay.Position
		noError(t, position.UnmarshalText([]byte(text)))
		read["position in "+topic] = formatEvents(ctx, t, node, topic, hearsay.After(position))
	}
	noError(t, node.Close())
	closed := must(datadir.Open(dir))
	note("token", "%s", must(api.LoadToken(closed)))
	noError(t, closed.Close())

	for _, name := range contents.Exports {
		file := must(os.ReadFile(filepath.Join(fixture, name)))
		verified := must(hearsay.Verify(ctx, bytes.NewReader(file)))
		imported := must(formatOpen(t, hearsay.NoListen(), formatForEver).Import(ctx, bytes.NewReader(file)))
		note("exports", "%s: %s has %d events and lacks %d; %d imported", name, verified.TopicID, verified.Events, verified.Missing, imported.Added)
	}
	return read
}

// formatEvents describes what a subscription gives, up to formatNext.
func formatEvents(ctx context.Context, t *testing.T, node *hearsay.Node, topic string, from hearsay.SubscribeOption) (lines []string) {
	sub := must(node.Subscribe(ctx, topic, from))
	defer sub.Close()
	for {
		event, err := sub.Next(ctx)
		if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
			lines = append(lines, fmt.Sprintf("gap of %d (%s): %s #%d to #%d", gap.Count, gap.Reason, gap.Publisher, gap.First, gap.Last))
			continue
		} else if _, ok := errors.AsType[*hearsay.ForkError](err); ok {
			lines = append(lines, "fork")
			continue
		} else if err != nil {
			t.Fatalf("reading %s: %v, after %q", topic, err, lines)
		}
		line := fmt.Sprintf("%s #%d %q", event.Publisher, event.Seq, event.Data)
		if string(event.Data) == formatNext {
			return append(lines, line)
		}
		line += fmt.Sprintf(" at %d, id %s", event.Time.UnixNano(), event.ID())
		if protocol := event.Message().Protocol; protocol.Name != "" {
			line += fmt.Sprintf(", protocol %s %d", protocol.Name, protocol.Version)
		}
		if event.Attempt() > 1 {
			line += fmt.Sprintf(", attempt %d", event.Attempt())
		}
		for _, dep := range event.Deps() {
			line += fmt.Sprintf(", after %s #%d", dep.Publisher, dep.Seq)
		}
		lines = append(lines, line)
	}
}

// formatRequireWhole compares what a copy of a fixture gives with its contents.json.
func formatRequireWhole(t *testing.T, fixture string) {
	text, err := os.ReadFile(filepath.Join(fixture, "contents.json"))
	if err != nil {
		t.Fatalf("%v; %s/README.md says how to add a format", err, formatFixtures)
	}
	var contents formatContents
	noError(t, json.Unmarshal(text, &contents))
	if len(contents.Read) == 0 {
		t.Fatalf("%s expects nothing", fixture)
	}
	read := formatRead(t, fixture, contents)
	for _, key := range slices.Sorted(maps.Keys(contents.Read)) {
		if !slices.Equal(read[key], contents.Read[key]) {
			t.Errorf("%s, %s:\n%s\nwant:\n%s", fixture, key, strings.Join(read[key], "\n"), strings.Join(contents.Read[key], "\n"))
		}
	}
}

func TestEveryFormatIsReadWhole(t *testing.T) {
	for format := range formatCurrent(t) {
		formatRequireWhole(t, filepath.Join(formatFixtures, strconv.Itoa(format+1)))
	}
}

func TestBinaryLeavesANewerFormatUntouched(t *testing.T) {
	current := formatCurrent(t)
	node := &nodeProcess{process: &process{t: t}, dir: formatCopy(t, filepath.Join(formatFixtures, "1"))}
	noError(t, os.WriteFile(filepath.Join(node.dir, "FORMAT"), fmt.Appendf(nil, "hearsay-format %d\n", current+1), 0o600))
	snapshot := func() (all string) {
		noError(t, filepath.Walk(node.dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				data, _ := os.ReadFile(path) // a directory has none
				all += fmt.Sprintf("%s %v %v %x\n", path, info.Mode(), info.ModTime(), data)
			}
			return err
		}))
		return all
	}
	before := snapshot()
	p := node.start(nil, "node")
	p.wait(1)
	p.await(p.stderr, fmt.Sprintf("has format %d and this program reads format %d; upgrade Hearsay", current+1, current))
	sameLines(t, snapshot(), before)
}
