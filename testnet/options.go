package testnet

import (
	"time"

	"github.com/hearsay/hearsay"
)

// An Option configures [Start] or [Open].
type Option func(*config)

type config struct {
	dir       string
	inMemory  bool
	each      []hearsay.Option
	byName    map[string][]hearsay.Option
	timeout   time.Duration
	judgeGaps bool
	notice    time.Duration
}

// Each gives options to every node. Nodes log nothing unless given a hearsay.Logger.
func Each(options ...hearsay.Option) Option {
	return func(c *config) { c.each = append(c.each, options...) }
}

// With gives options to one node, after those of [Each].
func With(name string, options ...hearsay.Option) Option {
	return func(c *config) { c.byName[name] = append(c.byName[name], options...) }
}

// Dir gives each node a real data directory, path/NAME, in place of a simulated
// disk. They stay when the network closes.
func Dir(path string) Option { return func(c *config) { c.dir = path } }

// InMemory runs the nodes with no store. One that restarts has lost its events, and is a new publisher.
func InMemory() Option { return func(c *config) { c.inMemory = true } }

// JudgeGaps makes the verdict stricter: a gap for events that a node should have fetched,
// or waited for, is a [check.NeedlessGap]. [check.History.JudgeGaps] has the rules. Notice is
// how long the nodes may take to find each other, at the start and after a fault has ended:
// a few seconds, and more on slow links.
//
// Nodes are within reach of each other unless a fault made through this package parts them.
// A node keeps everything unless hearsay.Retain gives it a limit other than RelayBytes.
func JudgeGaps(notice time.Duration) Option {
	return func(c *config) { c.judgeGaps, c.notice = true, notice }
}

// Timeout is how long Open waits for the links to connect, and how long a [Test]
// waits for any one thing. The default is a minute.
func Timeout(wait time.Duration) Option { return func(c *config) { c.timeout = wait } }
