package api

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/router"
)

// The headers of a response that is one value: how many conflicts it has, and why it may not be current.
const conflictsHeader, doubtHeader = "Hearsay-Conflicts", "Hearsay-Doubt"

// refuseConditions keeps a client from believing that a write was conditional.
func (c *call) refuseConditions() {
	for _, name := range []string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if c.r.Header.Values(name) != nil {
			c.fail("a put or deletion cannot be conditional, since other nodes write without asking; leave out %s", name)
		}
	}
}

func handlePut(c *call) (any, error) {
	key := c.required("key")
	c.refuseConditions()
	return c.publishOne(func(ctx context.Context, topic string, data []byte, options []hearsay.PublishOption) (hearsay.Receipt, error) {
		return c.node.Put(ctx, topic, key, data, options...)
	})
}

func handleDelete(c *call) (any, error) {
	key := c.required("key")
	c.refuseConditions()
	return c.publishOne(func(ctx context.Context, topic string, _ []byte, options []hearsay.PublishOption) (hearsay.Receipt, error) {
		return c.node.Delete(ctx, topic, key, options...)
	})
}

func handleGet(c *call) (any, error) {
	topic, key := c.required("topic"), c.required("key")
	if strings.ContainsAny(key, "*>") {
		c.fail("%.80q is a pattern; give one key, or ask /v1/values", key)
	}
	if c.err != nil {
		return nil, c.err
	}
	value, err := c.node.Get(c.ctx(), topic, key)
	if value.Doubt != "" {
		c.w.Header().Set(doubtHeader, value.Doubt)
	}
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set(conflictsHeader, strconv.Itoa(len(value.Conflicts())))
	c.setReplyHeaders(value.Headers())
	_, _ = c.w.Write(value.Data)
	return nil, nil
}

// handleValues writes a line for each value, and then the notice caught_up, which shows that the list is whole.
func handleValues(c *call) (any, error) {
	topic, pattern, options := c.required("topic"), cmp.Or(c.key(), ">"), router.ValuesOptions{Observer: c.flag("observer")}
	count, onlyConflicts := c.number("count", 1, math.MaxInt64), c.flag("conflicts")
	if c.err != nil {
		return nil, c.err
	}
	if keys := c.right.Keys(); len(keys) == 1 && !c.query.Has("key") {
		pattern = keys[0]
	}
	c.w.Header().Set("Content-Type", mediaTypes["ndjson"])
	var lines ndjsonEncoder
	var buffer []byte
	sent, last := uint64(0), &Notice{CaughtUp: &CaughtUp{}}
	for value, err := range c.node.Router().Values(c.ctx(), topic, pattern, options) {
		last.CaughtUp.Doubt = value.Doubt
		err = cmp.Or(c.tokenErr(), err)
		if err != nil && sent == 0 {
			return nil, err
		} else if err != nil {
			last = lastNotice(err)
			break
		}
		if onlyConflicts && len(value.Conflicts()) == 0 || c.token != nil && !c.right.Covers(value.Key()) {
			continue
		}
		buffer = lines.endEvent(lines.appendData(lines.beginEvent(buffer[:0], &value.Event, 0), value.Data))
		_, _ = c.w.Write(buffer) // if that fails, the request's context ends
		sent++
		if sent == count {
			break
		}
	}
	_, _ = c.w.Write(lines.notice(buffer[:0], last))
	return nil, nil
}
