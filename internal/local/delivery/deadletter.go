package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/internal/local/topics"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/messages"
)

// deadLetterPause is the wait after a dead letter could not be published.
const deadLetterPause = 2 * time.Second

// Letter is an event for a dead-letter topic.
type Letter struct {
	Topic, Key, Dedupe string
	Protocol           messages.Protocol
	Headers            map[string]string
	Data               []byte
}

// deadLetters is the jobs of an inbox that have had their attempts. Each counts as done once it has been published. inbox.mu guards it.
type deadLetters struct {
	inbox   *inbox
	waiting []*handout
	bytes   int
	sending bool
	sent    uint64
}

// checkDeadLetter refuses a dead-letter topic that would feed its own reader, or give away a private topic's events.
func (r *Registry) checkDeadLetter(name string, selectors []match.Selector) error {
	target, err := r.topics.Resolve(name)
	if err != nil {
		return fmt.Errorf("the dead-letter topic: %w", err)
	}
	for _, s := range selectors {
		if s.Covers(target.ID, target.Label()) {
			return fmt.Errorf("%w: the dead-letter topic %s is itself read by %s, so its jobs would go round for ever; name one outside that", messages.ErrMalformed, target.Label(), s.Text)
		}
		if err := r.checkSecrecy(r.topics.Secret(s.Topic), target); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) checkSecrecy(source *private.Invitation, target *topics.Topic) error {
	if source != nil && r.topics.Secret(target.ID) == nil {
		return fmt.Errorf("%w: a private topic's jobs go only to a private dead-letter topic that this node has joined, and %s is none; make one with `hearsay topic create --private`", messages.ErrMalformed, target.Label())
	}
	return nil
}

func (d *deadLetters) add(h *handout) {
	d.waiting, d.bytes = append(d.waiting, h), d.bytes+h.bytes()
	if in := d.inbox; !d.sending && in.err == nil {
		d.sending = true
		in.env.Background.Go(d.send)
	}
}

func (d *deadLetters) send() {
	in := d.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.err == nil && in.env.Ctx.Err() == nil && len(d.waiting) > 0 {
		h := d.waiting[0]
		var err error
		queue := h.source.queue()
		done := h.settled || queue != nil && queue.IsDone(h.ref())
		if !done {
			s, tries := h.span, h.tries
			in.mu.Unlock()
			err = d.publish(s, tries)
			in.mu.Lock()
		}
		d.waiting[0], d.waiting = nil, d.waiting[1:]
		if err != nil {
			d.waiting = append(d.waiting, h)
			continue
		}
		if !done {
			d.sent++
			h.source.topic.DeadLettered.Add(1)
		}
		if queue != nil && h.source.queue() == nil { // its last worker left while the letter was being published
			queue.Done(h.job)
		}
		d.bytes -= h.bytes()
		in.acks.settle(h)
		in.wakeReaders()
	}
	d.sending = false
}

// publish reports a failure, and pauses after one.
func (d *deadLetters) publish(job span, tries work.Tries) error {
	r, env := d.inbox.registry, d.inbox.env
	letter := d.letterOf(job, tries)
	target, err := r.topics.Resolve(letter.Topic)
	if err == nil {
		err = r.checkSecrecy(job.secret, target)
	}
	if err == nil {
		err = r.PublishLetter(env.Ctx, letter)
	}
	if err != nil && !env.Closing.Load() {
		env.Limits.Note(limits.DeadLetters, fmt.Sprintf("jobs of %q have had their attempts, and wait since they cannot be published on %s: %v", d.inbox.options.Name, letter.Topic, err))
	}
	if err != nil {
		task.Sleep(env.Ctx, deadLetterPause)
	}
	return err
}

func (d *deadLetters) letterOf(job span, tries work.Tries) Letter {
	o, m, key := &d.inbox.options, job.message(job.from), job.attributes(job.from).Key()
	reader := cmp.Or(o.Durable, o.Group)
	letter := Letter{Topic: o.DeadLetter, Key: key, Protocol: m.Protocol, Data: m.Body}
	added := map[string]string{
		"dead-letter-topic": job.label, "dead-letter-reader": reader, "dead-letter-attempts": strconv.Itoa(int(tries.Failed)), "dead-letter-reason": tries.Reason,
	}
	if run := job.item.Run; run != nil {
		id := run.ID(job.from).String()
		added["dead-letter-publisher"], added["dead-letter-seq"], added["dead-letter-id"] = run.Publisher().String(), strconv.FormatUint(job.seq(job.from), 10), id
		letter.Dedupe = "dead-letter/" + id + "/" + reader
	}
	own := m.Attributes.Headers()
	// The job's own headers give way where all would not fit, the longest first.
	names := slices.SortedFunc(maps.Keys(own), func(a, b string) int { return cmp.Or(len(own[a])-len(own[b]), cmp.Compare(a, b)) })
	for kept := len(names); ; kept-- {
		letter.Headers = map[string]string{}
		for _, name := range names[:kept] {
			letter.Headers[name] = own[name]
		}
		maps.Copy(letter.Headers, added)
		if _, err := messages.NewAttributes(key, letter.Headers); err == nil || kept == 0 {
			return letter
		}
		added["dead-letter-headers-left-out"] = strconv.Itoa(len(names) - kept + 1)
	}
}
