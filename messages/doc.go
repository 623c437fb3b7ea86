// Package messages holds the records of the engine spec: how each is encoded,
// signed and verified, and how large it may be.
//
// An engine sends and receives an [EngineMessage], makes requests such as
// [TopicSubRequest], and hears notifications such as [TopicAdvertReceived]. A
// topic's messages travel and rest in a [Run], from which each [Event] can be cut
// and verified alone. A [TopicAdvert] says who may publish. The records that only
// peers exchange, such as Subscribe and NodeAdvert, are no part of the Go API.
//
// A signature covers exact bytes, under a prefix that differs for each kind of
// record. A Parse function returns no record that it has not verified. A signed
// record must not be changed afterwards: it keeps the bytes that were signed and
// is forwarded as those.
package messages
