package api

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
)

// NodeList is the nodes that the node has known.
type NodeList struct {
	Nodes []hearsay.KnownNode `json:"nodes"`
}

func handleNodes(c *call) (any, error) { return NodeList{c.node.Nodes()}, nil }

func handleForgetNode(c *call, node string) (any, error) {
	return done{}, c.node.ForgetNode(c.ctx(), node)
}

// handleWatchNodes writes a line for each node, and then for each change. Its heartbeat is an empty line.
func handleWatchNodes(c *call) (any, error) {
	ctx, cancel := context.WithCancel(c.ctx())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	news := make(chan hearsay.KnownNode)
	watcher.Go(func() {
		defer cancel()
		for node := range c.node.WatchNodes(ctx) {
			select {
			case news <- node:
			case <-ctx.Done():
			}
		}
	})

	c.w.Header().Set("Content-Type", mediaTypes["ndjson"])
	c.w.Header().Set("X-Accel-Buffering", "no")
	lines := json.NewEncoder(c.w)
	lines.SetEscapeHTML(false)
	for {
		// If a write fails, so does the flush.
		select {
		case node := <-news:
			_ = lines.Encode(node)
		case <-time.After(heartbeatEvery):
			_, _ = c.w.Write([]byte{'\n'})
		case <-ctx.Done():
			return nil, nil
		}
		if http.NewResponseController(c.w).Flush() != nil {
			cancel()
		}
	}
}
