// Package pattern reads and matches patterns of dotted names, in which "*" is one segment and a final ">" one or more.
package pattern

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Clean returns the usual form of a pattern, which obeys the rules for names once its wildcards are stood in for.
// An error calls it by the noun.
func Clean(noun, text string) (string, error) {
	if text == "" {
		return "", fmt.Errorf("%w %s: it is empty; give one, or > for all", identity.ErrBadName, noun)
	}
	segments := strings.Split(text, ".")
	plain := slices.Clone(segments)
	for i, segment := range segments {
		if segment == "*" || segment == ">" && i == len(segments)-1 {
			plain[i] = "_"
		} else if strings.ContainsAny(segment, "*>") {
			return "", fmt.Errorf(`%w %s %.80q: "*" must be a whole segment and ">" the whole last one, as in logs.*.disk or logs.>`, identity.ErrBadName, noun, text)
		}
	}
	clean := norm.NFC.String(strings.Join(plain, "."))
	if err := topicname.Check(clean); err != nil {
		return "", fmt.Errorf("%w %s %.80q: %w", identity.ErrBadName, noun, text, err)
	}
	for i, segment := range strings.Split(clean, ".") {
		if segments[i] != "*" && segments[i] != ">" {
			segments[i] = segment
		}
	}
	return strings.Join(segments, "."), nil
}

// Covers reports whether a clean pattern matches a dotted name. None matches the empty name.
func Covers(pattern, name string) bool {
	more := name != ""
	for want := range strings.SplitSeq(pattern, ".") {
		if !more || want == ">" {
			return more
		}
		var segment string
		segment, name, more = strings.Cut(name, ".")
		if want != "*" && want != segment {
			return false
		}
	}
	return !more
}

// Contains reports whether a clean pattern matches every name that another does. Either may be a name.
func Contains(outer, inner string) bool {
	more := inner != ""
	for want := range strings.SplitSeq(outer, ".") {
		if !more || want == ">" {
			return more
		}
		var segment string
		segment, inner, more = strings.Cut(inner, ".")
		if segment == ">" || want != "*" && want != segment {
			return false
		}
	}
	return !more
}

// Selects reports whether an advert shows its topic to be one that s picks.
func Selects(s wire.Selector, advert *messages.TopicAdvert) bool {
	tagged := func(tag string) bool { return slices.Contains(advert.Tags, tag) }
	return (s.Topic == advert.Topic || s.Owned && advert.Topic.Owned || s.Topic.IsZero() && Covers(s.Pattern, advert.Name)) &&
		(len(s.Tags) == 0 || slices.ContainsFunc(s.Tags, tagged)) && (len(s.Publishers) == 0 || slices.Contains(s.Publishers, advert.Publisher))
}

// Plain returns the patterns of those selectors that pick every name that they match.
func Plain(selectors []wire.Selector) (patterns []string) {
	for _, s := range selectors {
		if s.Pattern != "" && len(s.Tags)+len(s.Publishers) == 0 {
			patterns = append(patterns, s.Pattern)
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}
