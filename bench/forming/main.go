// Command forming opens a network of full nodes in this process, and prints how long it takes to form, as JSON.
// Its input is a JSON list of whom each node dials. It keeps to the first release's API, since it is also built against that.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/hearsay/hearsay"
)

const (
	// A network has settled once each node sends less than idleBytes a second for quietSeconds.
	idleBytes    = 4 << 10
	quietSeconds = 3
	poll         = 20 * time.Millisecond
)

func main() {
	if err := run(); err != nil {
		log.Fatal("forming: ", err)
	}
}

func run() error {
	var dials [][]int
	if err := json.NewDecoder(os.Stdin).Decode(&dials); err != nil {
		return err
	}
	var nodes []*hearsay.Node
	for range dials {
		node, err := hearsay.Open(context.Background(), hearsay.Listen("/ip4/127.0.0.1/tcp/0"))
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	began := time.Now()
	for from, list := range dials {
		for _, to := range list {
			if err := nodes[from].AddPeer(nodes[to].Addrs()[0]); err != nil {
				return err
			}
		}
	}
	for _, node := range nodes {
		for node.Status().Nodes < len(nodes) {
			time.Sleep(poll)
		}
	}
	formed := time.Since(began)
	settled := formed
	for quiet := 0; quiet < quietSeconds; quiet++ {
		before := sent(nodes)
		time.Sleep(time.Second)
		if sent(nodes)-before > uint64(idleBytes*len(nodes)) {
			quiet, settled = -1, time.Since(began)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{"formed": formed.Seconds(), "settled": settled.Seconds(), "bytes": float64(sent(nodes))})
}

func sent(nodes []*hearsay.Node) (bytes uint64) {
	for _, node := range nodes {
		bytes += node.Traffic().Out
	}
	return bytes
}
