package messages

// The protocol's limits. A record that passes one is refused.
const (
	// MaxPayload is the largest body of a message, in the user's own bytes.
	MaxPayload = 1 << 20
	// MaxRunEvents is the most events under one signature.
	MaxRunEvents = 4096
	// MaxRunBytes is the largest encoded run: it fits MaxPayload beside a dep on every publisher.
	MaxRunBytes = 3 << 20
	// MaxPublishers is the most publishers that a node tracks on one topic. An
	// event can name all of them in its deps.
	MaxPublishers = 16384
	// MaxSeen is the most events that an event's seen names.
	MaxSeen = 4
	// MaxTags is the most tags on a TopicAdvert.
	MaxTags = 8
	// MaxTagBytes is the longest tag.
	MaxTagBytes = 64
	// MaxProtocolBytes is the longest name of a message's protocol.
	MaxProtocolBytes = 128

	maxSeq              = 1 << 62
	maxTime             = 1 << 62
	maxTopicAdvertBytes = 2 << 10
	// sealedOverhead is the room for a nonce and a tag around an encrypted payload.
	sealedOverhead = 256
)
