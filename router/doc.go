// Package router is the Router engine: it joins a node's local engines and
// subscribers to each other, to the PubSub engine, and to other nodes.
//
// A program that embeds a node gets its Router from hearsay.Node.Router, to
// [Router.Register] engines of its own. [New] builds one over any engine.PubSub.
//
// Its mailbox takes a messages.EngineMessage or an engine.Batch, answered by an
// engine.Receipt; a messages.TopicCreateRequest, TopicDeleteRequest,
// TopicSubRequest or TopicUnsubRequest, answered by a messages.TopicResponse;
// and a *messages.P2PMessage. Publish, Subscribe and Request offer the same to
// code that is not an engine, without waiting behind that mail.
//
// The Router never waits for a subscriber. A subscription is a set of cursors on
// PubSub's logs, read as the subscriber has room. Within a topic it gets events
// in causal order, and a GapError in the place of any that it will never get.
// No order is promised across topics.
//
// A Router holds at most 1,024 engines, 16,384 subscriptions and 65,536 requests
// that wait for a reply. A call that would pass a limit fails with messages.ErrLimit.
package router
