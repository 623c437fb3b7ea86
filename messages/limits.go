package messages

import "github.com/hearsay/hearsay/internal/format/record"

// The protocol's limits. A record that passes one is refused.
const (
	// MaxPayload is the largest body of a message, in the user's own bytes: 1 MiB.
	MaxPayload = record.MaxPayload
	// MaxRunEvents is the most events under one signature: 4,096.
	MaxRunEvents = record.MaxRunEvents
	// MaxRunBytes is the largest encoded run: 3 MiB, which fits MaxPayload beside a dep on every publisher.
	MaxRunBytes = record.MaxRunBytes
	// MaxPublishers is the most publishers that a node tracks on one topic: 16,384.
	// An event can name all of them in its deps.
	MaxPublishers = record.MaxPublishers
	// MaxSeen is the most events that an event's seen names: 4.
	MaxSeen = record.MaxSeen
	// MaxTags is the most tags on a TopicAdvert.
	MaxTags = 8
	// MaxTagBytes is the longest tag.
	MaxTagBytes = 64
	// MaxProtocolBytes is the longest name of a message's protocol: 128.
	MaxProtocolBytes = record.MaxProtocolBytes

	// encryptionOverhead is the room for a nonce and a tag around an encrypted payload.
	encryptionOverhead = 256
)
