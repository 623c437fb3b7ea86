// Package testnet runs a network of real Hearsay nodes in one process, breaks it
// on request, and checks what its subscribers get.
//
//	net := testnet.Start(t, testnet.Line("a", "b", "c"))
//	sub := net.Node("c").Subscribe("chat")
//	net.Cut("b", "c")
//	net.Node("a").Publish("chat", "hello")
//	net.Heal()
//	sub.Expect("hello")
//
// The nodes speak libp2p over loopback TCP, through one proxy for each link of the
// [Topology]. A link can be cut, stalled, delayed, throttled or made to flap. By
// default each node has the real store on a simulated disk, which can fill up, fail
// and lose power.
//
// Every publish, delivery and gap that goes through this package is recorded and
// judged by package check: events must be authentic, come once and in causal
// order, and all arrive or be accounted for. [Start] fails the test if they do not.
// [Open] gives the same network to a program that is not a test, with errors in
// place of failures and a [Verdict] that can be read at any time.
//
// To test a program of your own, hand it a node's [Node.Hearsay].
package testnet
