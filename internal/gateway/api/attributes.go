package api

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hearsay/hearsay/internal/format/retry"
)

// isTraceValue reports whether a trace header can pass between HTTP and an event. They pass unasked, so a bad one is left out and not refused.
func isTraceValue(value string) bool {
	const longest = 1 << 10 // twice what W3C Trace Context asks to be passed on
	return value != "" && len(value) <= longest && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

// replyHeader carries each header of a reply or a value, written as a query's NAME=VALUE is.
const replyHeader = "Hearsay-Header"

// headers returns those that the call gives an event or a reply, or nil.
func (c *call) headers() map[string]string {
	headers, err := ParseHeaders(c.query["header"])
	if err != nil {
		c.fail("%v", err)
	}
	for _, name := range retry.TraceHeaders {
		value := strings.Join(c.r.Header.Values(name), ",")
		if _, given := headers[name]; !given && isTraceValue(value) {
			if headers == nil {
				headers = map[string]string{}
			}
			headers[name] = value
		}
	}
	return headers
}

// key returns the one that the call gives an event, or "".
func (c *call) key() string {
	if c.query.Has("key") && c.text("key") == "" {
		c.fail("the key is empty; give one, or leave out the parameter")
	}
	return c.text("key")
}

// dedupeID returns the one that the call gives, or "". A local message has no use for the header, which its client may send with everything.
func (c *call) dedupeID() string {
	id, given := c.text("dedupe"), c.query.Has("dedupe")
	if values := c.r.Header.Values("Idempotency-Key"); len(values) > 0 && !c.flag("local") {
		if given || len(values) > 1 {
			c.fail("the dedupe ID is given twice; give one Idempotency-Key, or the parameter dedupe")
		}
		id, given = values[0], true
		if unquoted, err := strconv.Unquote(id); err == nil && id[0] == '"' { // as the header's draft standard writes it
			id = unquoted
		}
	}
	if err := retry.CheckID(id); given && err != nil {
		c.fail("%v", err)
	}
	return id
}

// ParseHeaders reads headers that are each written as NAME=VALUE.
func ParseHeaders(pairs []string) (headers map[string]string, err error) {
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if _, twice := headers[name]; twice {
			return nil, invalid("the header %.80q is given twice; give it once", name)
		} else if !ok || strings.Contains(name, ": ") { // as in HTTP, with "=" in the value
			return nil, invalid(`the header %.80q has no "=" after its name; write it as NAME=VALUE`, pair)
		}
		if headers == nil {
			headers = map[string]string{}
		}
		headers[name] = value
	}
	return headers, nil
}

// headerPairs undoes ParseHeaders.
func headerPairs(headers map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		pairs = append(pairs, name+"="+headers[name])
	}
	return pairs
}

// setReplyHeaders puts a reply's headers on the response. A replier wrote them, so only printable ASCII goes unescaped.
func (c *call) setReplyHeaders(headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := headers[name]
		c.w.Header().Add(replyHeader, url.Values{name: {value}}.Encode())
		if slices.Contains(retry.TraceHeaders, name) && isTraceValue(value) {
			c.w.Header().Set(name, value)
		}
	}
}

// replyHeaders undoes setReplyHeaders.
func replyHeaders(lines []string) (headers map[string]string, err error) {
	values, err := url.ParseQuery(strings.Join(lines, "&"))
	for name := range values {
		if headers == nil {
			headers = map[string]string{}
		}
		headers[name] = values.Get(name)
	}
	return headers, err
}
