package history

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/messages"
)

// recentRuns is how many of each publisher's runs are kept for checking the IDs
// in deps. An older dep is checked for its place in the order alone.
const recentRuns = 4096

// Verify checks a history's signatures, grants, chains, causal order and end.
func Verify(ctx context.Context, r io.Reader) (Summary, error) { return check(ctx, nil, r) }

// check gives what has passed to sink, unless that is nil.
func check(ctx context.Context, sink *importer, r io.Reader) (Summary, error) {
	c := &checker{sink: sink, chains: map[identity.Engine]*chain{}}
	c.values = valueChecker{grants: map[string]*messages.TopicAdvert{}, covered: map[identity.Engine]seqs.Set{}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	number := 0
	for lines.Scan() {
		number++
		if err := ctx.Err(); err != nil {
			return c.Summary, err
		}
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		if err := c.line(text); err != nil {
			return c.Summary, fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), err))
		}
		if sink != nil {
			if err := sink.advance(ctx, number, len(text)); err != nil {
				return c.Summary, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return c.Summary, fmt.Errorf("line %d: %w", number+1, invalid("it is longer than any that `hearsay export` writes"))
	case err != nil:
		return c.Summary, fmt.Errorf("line %d: %w", number+1, err)
	case c.TopicID.IsZero():
		return c.Summary, invalid("the file is empty; write one with `hearsay export`")
	case !c.ended:
		return c.Summary, fmt.Errorf("line %d: %w", number, invalid("the file stops here, before its end line; copy or export it again"))
	}
	return c.Summary, nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

type checker struct {
	Summary
	sink    *importer
	chains  map[identity.Engine]*chain
	values  valueChecker
	version int
	ended   bool
}

// chain is how far one publisher has got.
type chain struct {
	advert  *messages.TopicAdvert
	reached uint64
	recent  []messages.Ref // the last event of each run
}

func (c *checker) line(text []byte) error {
	if bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff}) {
		return invalid("the file is UTF-16; save it as UTF-8")
	}
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		if c.TopicID.IsZero() && !bytes.Contains(text, []byte(formatName)) {
			return c.header(line{}) // what is wrong with its fields is beside the point
		}
		return invalid("%w; the file is damaged, cut short or not from `hearsay export`", err)
	}
	switch {
	case c.ended:
		return invalid("more follows the end line; keep each export in a file of its own")
	case c.TopicID.IsZero():
		return c.header(l)
	case l.Type == "advert":
		return c.advert(l)
	case l.Type == "run":
		return c.run(l)
	case l.Type == "gap":
		return c.gap(l)
	case (l.Type == "value" || l.Type == "covered") && c.version < valuesVersion:
		return invalid("a line of type %q does not belong in a file of format version %d; export it again", l.Type, c.version)
	case l.Type == "value":
		return c.value(l)
	case l.Type == "covered":
		return c.cover(l)
	case l.Type != "end":
		return invalid("a line of type %.40q does not belong here", l.Type)
	case l.Runs != c.Runs || l.Events != c.Events:
		return invalid("the file should hold %d events in %d runs and holds %d in %d; lines are lost, so copy or export it again", l.Events, l.Runs, c.Events, c.Runs)
	case l.Values != c.Values:
		return invalid("the file should hold %d values and holds %d; lines are lost, so copy or export it again", l.Values, c.Values)
	}
	c.ended = true
	c.endValues()
	return nil
}

func (c *checker) header(l line) error {
	switch {
	case l.Type != "header" || l.Format != formatName:
		return invalid("the file does not start with the header that `hearsay export` writes")
	case l.Version != plainVersion && l.Version != valuesVersion:
		return invalid("the file has format version %d and this Hearsay reads up to %d; use a newer one", l.Version, valuesVersion)
	case l.Topic.IsZero():
		return invalid("the header names no topic")
	}
	c.TopicID, c.version = l.Topic, l.Version
	return nil
}

func (c *checker) chain(publisher identity.Engine) (*chain, error) {
	if c.chains[publisher] == nil {
		// Gaps can name publishers that the exporting node has forgotten.
		if len(c.chains) >= 4*messages.MaxPublishers {
			return nil, invalid("the file names more than %d publishers", len(c.chains))
		}
		c.chains[publisher] = &chain{}
	}
	return c.chains[publisher], nil
}

func (c *checker) advert(l line) error {
	advert, err := messages.ParseTopicAdvert(l.Data)
	if err != nil {
		return invalid("%w", err)
	}
	if advert.Topic != c.TopicID || advert.Publisher != l.Publisher {
		return invalid("the advert is for %s on %s, which is not what the file says", advert.Publisher, advert.Topic)
	}
	ch, err := c.chain(advert.Publisher)
	if err != nil {
		return err
	}
	if ch.advert != nil {
		return invalid("a second advert for %s", advert.Publisher)
	}
	if c.sink != nil && advert.State == messages.AdvertRevoked {
		c.sink.revocation(advert)
	}
	ch.advert, c.Name = advert, advert.Name
	return nil
}

func (c *checker) gap(l line) error {
	ch, err := c.chain(l.Publisher)
	if err != nil {
		return err
	}
	if l.First != ch.reached+1 || l.Last < l.First || l.Last > 1<<62 {
		return invalid("the gap of seq %d-%d of %s does not follow seq %d", l.First, l.Last, l.Publisher, ch.reached)
	}
	if l.Head != nil {
		head := l.Head.of(l.Publisher)
		if err := head.Verify(c.TopicID); err != nil {
			return invalid("the gap's proof: %w", err)
		}
		if head.Seq < l.Last || ch.advert == nil {
			return invalid("the gap's proof does not reach seq %d, or no advert names %s", l.Last, l.Publisher)
		}
		if c.sink != nil {
			c.sink.gap(ch.advert, head, l.Last)
		}
	}
	c.Missing, ch.reached = c.Missing+l.Last-ch.reached, l.Last
	return nil
}

func (c *checker) run(l line) error {
	run, err := messages.ParseRun(l.Data)
	if err != nil {
		return invalid("%w", err)
	}
	what := fmt.Sprintf("seq %d-%d of %s", run.First(), run.Last(), run.Publisher())
	ch := c.chains[run.Publisher()]
	switch {
	case run.Topic != c.TopicID || l.Topic != c.TopicID || l.Publisher != run.Publisher() || l.First != run.First() || l.Last != run.Last():
		return invalid("the run is %s on %s, which is not what the file says", what, run.Topic)
	case ch == nil || ch.advert == nil || !ch.advert.Allows(run.First()):
		return invalid("%w: no advert before this line allows %s", messages.ErrNotGranted, what)
	case run.First() <= ch.reached:
		return invalid("%s comes after seq %d: a line is repeated or out of order", what, ch.reached)
	}
	for _, dep := range run.DepsOf(0) {
		other := c.chains[dep.Publisher]
		if dep.Seq > 0 && (other == nil || other.reached < dep.Seq) {
			return invalid("%s depends on seq %d of %s, which has not come: a line is lost or out of order", what, dep.Seq, dep.Publisher)
		}
		if other != nil && other.contradicts(dep) {
			return invalid("%s depends on another seq %d of %s than the file holds: that publisher has forked", what, dep.Seq, dep.Publisher)
		}
	}
	if c.sink != nil {
		c.sink.run(ch.advert, run)
	}
	if len(ch.recent) == 0 {
		c.Publishers++
	}
	ch.reached, ch.recent = run.Last(), append(ch.recent[max(len(ch.recent)-recentRuns, 0):], run.Head().Ref)
	c.Runs, c.Events = c.Runs+1, c.Events+uint64(run.Len())
	return nil
}

func (ch *chain) contradicts(dep messages.Ref) bool {
	i, found := slices.BinarySearchFunc(ch.recent, dep.Seq, func(r messages.Ref, seq uint64) int { return cmp.Compare(r.Seq, seq) })
	return found && !dep.ID.IsZero() && ch.recent[i].ID != dep.ID
}
