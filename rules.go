package hearsay

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/node/wiring"
)

// Rule says how a node keeps the topics that it matches: whether to Archive them, their own
// limits and GapAfter, and how many Copies the node's events need. See [engine.Rule].
type Rule = engine.Rule

// Rules adds rules for topics, at most 1,024 in all. The first that matches a topic applies.
func Rules(rules ...Rule) Option {
	rules = slices.Clone(rules)
	return nodeOption(func(c *wiring.Config) {
		err := c.PubSub.Rules.Add(rules...)
		c.Err = cmp.Or(c.Err, err)
	})
}

// Archive follows and keeps every topic that the node hears of, whatever its [Rules] say, within
// their limits and those of [Retain]. Private topics are kept encrypted, and need no invitation.
func Archive() Option { return nodeOption(func(c *wiring.Config) { c.PubSub.Rules.ArchiveAll = true }) }
