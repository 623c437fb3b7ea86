// Package openfiles divides the process's limit on open files among the parts of a
// node. Each part keeps within its share, so connections are refused while the
// store can still open a file. A store that cannot has failed until a restart.
//
// The shares are for one node. They leave little for a program that embeds it, or
// for a second node, unless the limit is above Enough.
package openfiles

// Remedy is what to do about a share that is too small.
const Remedy = "raise the limit on open files (ulimit -n, or LimitNOFILE under systemd) and restart the node"

// The most that each part can use.
const (
	MostStore = 256
	// MostPeers is fewPeers, and enough more that 4,096 leaves fit in the three quarters that may dial in.
	MostPeers   = fewPeers + 5632
	MostMetrics = 64
	// MostAPI is two listeners of 2,048 connections, and those that are being refused.
	MostAPI = 2*2048 + 128
	// fewPeers is all that peers get until the other parts have their most.
	fewPeers = 1024
	// unshared is for listeners, standard streams, lookups of names, the data directory's
	// small files, and the few by which Pebble may exceed its share.
	unshared = 64
	// leastStore is what Pebble takes whatever it is told.
	leastStore = 74
)

const (
	// Least is the lowest limit that can be divided. A lower one is treated as this.
	Least = 256
	// Enough is the limit from which every part has all that it can use.
	Enough = MostStore + MostPeers + MostMetrics + MostAPI + unshared
	// plenty stands for any higher limit, or none.
	plenty = 1 << 20
)

// Shares says how many files each part may have open.
type Shares struct {
	// Limit is the process's, or Enough if it has none or a higher one.
	Limit int
	// Peers is for TCP and WebSocket, since QUIC needs no file for a connection.
	// API is for the control socket and --http together.
	Store, Peers, Metrics, API int
}

// Current returns the shares of the process's limit.
func Current() Shares { return divide(min(limit(), Enough)) }

// WithMQTT returns the files for the API and for clients of MQTT, on a node that serves both.
// Those get all beyond Enough, and at least half of the API's usual share.
func WithMQTT() (api, mqtt int) {
	usual := Current().API
	both := usual + max(limit()-Enough, 0)
	api = min(usual, both/2)
	return api, both - api
}

func divide(limit int) Shares {
	files := max(limit, Least)
	s := Shares{Limit: limit, Store: min(max(files/8, leastStore), MostStore)}
	connections := files - s.Store - unshared
	s.Peers, s.Metrics = min(connections/3, fewPeers), min(connections/32, MostMetrics)
	s.API = min(connections-s.Peers-s.Metrics, MostAPI)
	s.Peers = min(connections-s.Metrics-s.API, MostPeers)
	return s
}
