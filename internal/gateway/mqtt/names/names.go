// Package names maps MQTT's topic names and filters to Hearsay's topics, keys and patterns, and back.
//
// Each level of a name is one segment. The first few are the topic, and the rest are the key. Whatever a
// segment may not hold is escaped as in a URL, and an empty level is "%".
package names

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
)

const (
	emptyLevel = "%"
	// NoKey is the key of a retained message whose name is all topic, since a value needs one. No level is escaped to it.
	NoKey = "%00"
)

// Split returns the topic that is a name's first depth levels, and the key that is the others, if it has more.
func Split(name string, depth int) (topic, key string, err error) {
	if len(name) > 2*topicname.MaxBytes+1 {
		return "", "", tooLong(name)
	}
	segments := strings.Split(name, "/")
	for i, level := range segments {
		segments[i] = segmentOf(level)
	}
	depth = min(depth, len(segments))
	topic, key = strings.Join(segments[:depth], "."), strings.Join(segments[depth:], ".")
	if max(len(topic), len(key)) > topicname.MaxBytes {
		return "", "", tooLong(name)
	}
	return topic, key, nil
}

func tooLong(name string) error {
	return fmt.Errorf("%.60q is too long: its topic and its key may each take %d bytes, with 3 for each dot, blank or %% in a level; shorten it", name, topicname.MaxBytes)
}

// Join returns the name of any event. It undoes Split.
func Join(topic, key string) string {
	if key != "" && key != NoKey {
		topic += "." + key
	}
	segments := strings.Split(topic, ".")
	for i, segment := range segments {
		segments[i] = levelOf(segment)
	}
	if len(segments) == 1 && segments[0] == "" { // no name is empty
		return emptyLevel
	}
	return strings.Join(segments, "/")
}

// isPlain reports whether text is the same as a level and as a segment. It is a quick test, which may say no in error.
func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c <= ' ' || c > '~' || strings.IndexByte("%.*>:/+#", c) >= 0 {
			return false
		}
	}
	return text != ""
}

func segmentOf(level string) string {
	switch {
	case isPlain(level):
		return level
	case level == "":
		return emptyLevel
	}
	// With its colon, it would be taken for a topic's identity or an invitation.
	reserved := topicname.HasIdentityPrefix(level) || private.Resembles(level)
	must := func(r rune) bool { return r == '%' || r == ':' && reserved || topicname.Check(string(r)) != nil }
	segment := escape(level, must)
	if !norm.NFC.IsNormalString(segment) { // the node would normalise it, and MQTT compares bytes
		segment = escape(level, func(r rune) bool { return r >= utf8.RuneSelf || must(r) })
	}
	return segment
}

func levelOf(segment string) string {
	switch {
	case isPlain(segment):
		return segment
	case segment == emptyLevel:
		return ""
	}
	unfit := func(r rune) bool { return r == '/' || r == '+' || r == '#' || !packet.IsText(string(r)) }
	level, err := url.PathUnescape(segment)
	if err == nil && utf8.ValidString(level) && !strings.ContainsFunc(level, unfit) && segmentOf(level) == segment {
		return level
	}
	return escape(segment, unfit) // no client of MQTT wrote it
}

func escape(text string, must func(rune) bool) string {
	var escaped []byte
	for _, r := range text {
		if !must(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, b := range []byte(string(r)) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}
