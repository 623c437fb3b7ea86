// Package sim runs the protocol's real state machines on a simulated network,
// clock and disk, all driven by one seed. It holds only tests.
//
// An odd seed has many brief faults on fast links. An even one has slow links that
// are reset, outages of up to hours, and backlogs.
//
//	go test ./internal/tools/sim -run Seeds -seeds 10000   # many seeds
//	go test ./internal/tools/sim -run Seeds -seed 42 -v    # replay one, with its story
//	go test ./internal/tools/sim -run Large -nodes 1000    # one large network
package sim
