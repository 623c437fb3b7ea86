// Package introduce tells the transport what the PubSub engine has learnt of
// other nodes, so that discovery can choose among them, and remembers some of
// them in the data directory, so that a node can come back without its first peer.
package introduce

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/transport"
)

const (
	// The map is read often while the node is new or nodes are appearing, since its
	// first peer may die at any moment, and then less and less.
	minPause = 50 * time.Millisecond
	maxPause = time.Second
	fileName = "peers.json"
	// remembered nodes of the longest adverts still fit a file of the data directory.
	remembered = 48
)

// Source is a PubSub engine.
type Source interface {
	NodeAdverts() []*wire.NodeAdvert
	Shared(most int) (topics []identity.Topic, nodes map[identity.Node]bool)
}

// Config says whom to introduce to whom.
type Config struct {
	Self      identity.Node
	Source    Source
	Transport *transport.Transport
	// Dir may be nil.
	Dir *datadir.Dir
	// DHT says that the transport wants the node's topics.
	DHT bool
	Log *slog.Logger
}

type peer struct {
	Node  identity.Node `json:"id"`
	Addrs []string      `json:"addrs"`
}

type introducer struct {
	Config
	known []peer
	saved []byte
}

// Start begins introducing, and returns the function that stops it and waits.
func Start(config Config) (stop func()) {
	in := &introducer{Config: config}
	in.load()
	return task.Start(context.Background(), in.run)
}

func (in *introducer) run(ctx context.Context) {
	var lastSave time.Time
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		before := len(in.known)
		in.introduce()
		if len(in.known) > before {
			pause = minPause
		}
		if time.Since(lastSave) >= maxPause {
			in.save()
			lastSave = time.Now()
		}
		if !task.Sleep(ctx, pause) {
			in.introduce()
			in.save()
			return
		}
	}
}

func (in *introducer) introduce() {
	adverts := in.Source.NodeAdverts()
	topics, sharers := in.Source.Shared(transport.MaxSoughtTopics)
	var candidates []transport.Candidate
	var reachable []peer
	listed := map[identity.Node]bool{in.Self: true}
	for _, a := range adverts {
		if !listed[a.Node] && len(a.Addresses) > 0 {
			listed[a.Node] = true
			candidates = append(candidates, transport.Candidate{Node: a.Node, Addrs: a.Addresses, Preferred: sharers[a.Node]})
			reachable = append(reachable, peer{a.Node, a.Addresses})
		}
	}
	// Nodes that are out of reach stay candidates, or nothing would heal a partition.
	slices.SortFunc(reachable, func(a, b peer) int { return bytes.Compare(a.Node[:], b.Node[:]) })
	for _, p := range in.known {
		if !listed[p.Node] {
			candidates, reachable = append(candidates, transport.Candidate{Node: p.Node, Addrs: p.Addrs}), append(reachable, p)
		}
	}
	in.known = reachable[:min(len(reachable), remembered)]
	in.Transport.Suggest(candidates)
	if in.DHT {
		in.Transport.SetTopics(topics)
	}
}

func (in *introducer) load() {
	if in.Dir == nil {
		return
	}
	raw, err := in.Dir.ReadFile(fileName)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(raw, []byte("\ufeff")), &in.known)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.known = nil
		in.Log.Warn("cannot read the remembered peers, so they will be learnt again", "file", fileName, "error", err)
	}
}

func (in *introducer) save() {
	if in.Dir == nil || len(in.known) == 0 {
		return
	}
	raw, err := json.Marshal(in.known)
	if err == nil && !bytes.Equal(raw, in.saved) {
		in.saved, err = raw, in.Dir.WriteFile(fileName, raw)
	}
	if err != nil {
		in.Log.Warn("cannot remember peers", "file", fileName, "error", err)
	}
}
