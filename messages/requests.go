package messages

import "github.com/hearsay/hearsay/identity"

// TopicRequest names the topic that a request or a notification is about.
type TopicRequest struct {
	Topic identity.Topic
}

// TopicResponse answers a request about a topic. Err is nil on success.
type TopicResponse struct {
	Err error
}

// TopicCreateRequest asks the Router to record its sender as a topic's creator
// and, unless Scope is ScopeLocal, to advertise the topic.
// It fails with ErrTopicExists.
type TopicCreateRequest struct {
	Topic identity.Topic
	Scope Scope
	// Advert is optional. It must be signed.
	Advert *TopicAdvert
}

// TopicDeleteRequest asks the Router to remove a topic and its subscribers.
// It fails with ErrUnknownTopic or ErrNotCreator.
type TopicDeleteRequest struct {
	TopicRequest
	// Advert is optional: the owner's signed advert in state AdvertDeleted, which ends
	// the topic on every node and not only on this one.
	Advert *TopicAdvert
}

// TopicSubRequest asks the Router to hand a topic's messages to its sender.
// It fails with ErrAlreadySubscribed or, with ScopeLocal, ErrUnknownTopic.
type TopicSubRequest struct {
	TopicRequest
	// Scope is ScopeAny to subscribe at peers too.
	Scope Scope
	// Start is where reading begins. The zero value is now.
	Start Start
}

// TopicUnsubRequest ends its sender's subscription at the Router. It fails with ErrNotSubscribed.
type TopicUnsubRequest struct{ TopicRequest }

// SubscribeRequest asks PubSub to follow a topic, also after a restart. It is
// answered without waiting for a peer.
type SubscribeRequest struct{ TopicRequest }

// UnsubscribeRequest asks PubSub to stop following a topic. The log stays until retention empties it.
type UnsubscribeRequest struct{ TopicRequest }

// StartAdvertRequest asks PubSub to keep and spread Advert, which may grant,
// revoke or delete. It is answered once the advert is durable. With no advert,
// the node only announces that it carries the topic.
//
// With ScopeLocal it succeeds and advertises nothing: Advert is checked, must be
// in state AdvertActive, and is not kept. What was advertised before stays so.
type StartAdvertRequest struct{ TopicCreateRequest }

// StopAdvertRequest asks PubSub to stop advertising a topic.
type StopAdvertRequest struct{ TopicRequest }
