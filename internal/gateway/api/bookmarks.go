package api

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

const (
	// maxBookmarks keeps an SSE id, which comes with each event, well within the 8 KiB that proxies allow a header.
	maxBookmarks = 64
	// bookmarksPrefix starts the SSE id of a stream that may have several topics.
	bookmarksPrefix = "topics,"
)

// bookmarks is such a stream's progress. Its id is "topics,START,TOPIC:POSITION,…", so the node keeps nothing for it.
type bookmarks struct {
	// start is the id of where the stream began, and applies to each topic that has delivered nothing.
	start string
	marks []bookmark
	// overflowed says that more topics have delivered than an id can hold.
	overflowed bool
	// latest spares hashing the topic for each event.
	latest struct {
		id    identity.Topic
		topic string
	}
}

type bookmark struct{ topic, position string }

// shortTopic stands for a topic in an id. A position names its log, so a clash would be refused and not misread.
func shortTopic(id identity.Topic) string {
	sum := sha256.Sum256(id.Bytes())
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (b *bookmarks) index(topic string) int {
	return slices.IndexFunc(b.marks, func(m bookmark) bool { return m.topic == topic })
}

func (b *bookmarks) move(id identity.Topic, position messages.Position) {
	if b.latest.id != id {
		b.latest.id, b.latest.topic = id, shortTopic(id)
	}
	switch i := b.index(b.latest.topic); {
	case i >= 0:
		b.marks[i].position = position.String()
	case len(b.marks) < maxBookmarks:
		b.marks = append(b.marks, bookmark{b.latest.topic, position.String()})
	default:
		b.overflowed = true
	}
}

func (b *bookmarks) String() string {
	if b.overflowed {
		return noResume
	}
	text := []byte(bookmarksPrefix + b.start)
	for _, m := range b.marks {
		text = append(append(append(append(text, ','), m.topic...), ':'), m.position...)
	}
	return string(text)
}

// parseBookmarks reads an id, and returns also where each topic goes on: at its position, or else at start.
func parseBookmarks(id string) (b *bookmarks, start messages.Start, positionOf func(identity.Topic) messages.Position, err error) {
	damaged := invalid("the Last-Event-ID is not one that a node gave out; send it unchanged, or leave it out to start afresh")
	fields := strings.SplitN(strings.TrimPrefix(id, bookmarksPrefix), ",", maxBookmarks+1)
	start, ok := parseStartID(fields[0])
	if !ok {
		return nil, start, nil, damaged
	}
	b, positions := &bookmarks{start: fields[0]}, map[string]messages.Position{}
	for _, field := range fields[1:] {
		topic, text, _ := strings.Cut(field, ":")
		position, err := messages.ParsePosition(text)
		_, topicErr := base64.RawURLEncoding.DecodeString(topic)
		if err != nil || topicErr != nil || len(topic) != 12 || b.index(topic) >= 0 {
			return nil, start, nil, damaged
		}
		b.marks, positions[topic] = append(b.marks, bookmark{topic, position.String()}), position
	}
	return b, start, func(id identity.Topic) messages.Position { return positions[shortTopic(id)] }, nil
}
