package hearsay_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/messages"
)

func (n node) export(topic string) string {
	n.t.Helper()
	var file strings.Builder
	_, err := n.Export(within(n.t), topic, &file)
	check(n.t, err)
	return file.String()
}

// conversation returns the lines of an export: a header, two adverts, a question, an answer, thanks and the end.
func conversation(t *testing.T) []string {
	a := open(t)
	b := a.peer()
	atA, atB := a.subscribe("chat"), b.subscribe("chat")
	a.publish("chat", "question")
	atB.expect("question")
	b.publish("chat", "answer")
	atA.expect("question", "answer")
	a.publish("chat", "thanks")
	lines := strings.Split(strings.TrimSpace(a.export("chat")), "\n")
	equal(t, "lines", len(lines), 7)
	return lines
}

func TestHistoryMovesBetweenNodesThatNeverMeet(t *testing.T) {
	file := "\ufeff" + strings.Join(conversation(t), "\r\n\r\n")
	verified, err := hearsay.Verify(within(t), strings.NewReader(file))
	check(t, err)
	equal(t, "the summary", verified, hearsay.History{TopicID: verified.TopicID, Name: "chat", Publishers: 2, Runs: 3, Events: 3})

	n := open(t)
	sub := n.subscribe("*", hearsay.FromStart())
	for _, want := range []uint64{3, 0} {
		imported, err := n.Import(within(t), strings.NewReader(file))
		check(t, err)
		equal(t, "added", imported.Added, want)
	}
	sub.expect("question", "answer", "thanks")
	sub.expectNothing()
	_, err = n.Export(within(t), "other", &strings.Builder{})
	refused(t, err, hearsay.ErrUnknownTopic)
}

func TestHistoryOfMorePublishersThanANodeKeepsAdvertsFor(t *testing.T) {
	const publishers = directory.MaxNamedAdverts + 3
	all := open(t)
	for range publishers {
		one := open(t)
		one.publish("chat", "hello")
		_, err := all.Import(within(t), strings.NewReader(one.export("chat")))
		check(t, errors.Join(err, one.Close()))
	}
	imported, err := open(t).Import(within(t), strings.NewReader(all.export("chat")))
	check(t, err)
	equal(t, "added", imported.Added, publishers)
}

func TestTrimmedHistoryStatesItsGap(t *testing.T) {
	a := open(t, hearsay.Retain(hearsay.Retention{Events: 3}))
	a.publishRange("ticks", 0, 10)
	b := open(t)
	imported, err := b.Import(within(t), strings.NewReader(a.export("ticks")))
	check(t, err)
	equal(t, "added and missing", []uint64{imported.Added, imported.Missing}, []uint64{3, 7})
	sub := b.subscribe("ticks", hearsay.FromStart())
	sub.expectGap(messages.GapRetention, 7)
	sub.expect("7", "8", "9")
}

func TestVerifyNamesTheLineAtFault(t *testing.T) {
	lines := conversation(t)
	pick := func(indexes ...int) (picked []string) {
		for _, i := range indexes {
			picked = append(picked, lines[i])
		}
		return picked
	}
	edit := func(i int, old, replacement string) []string {
		return slices.Replace(slices.Clone(lines), i, i+1, strings.Replace(lines[i], old, replacement, 1))
	}
	var answer struct{ Data []byte }
	check(t, json.Unmarshal([]byte(lines[4]), &answer))
	encode := base64.StdEncoding.EncodeToString
	for name, c := range map[string]struct {
		lines []string
		says  []string
	}{
		"empty":           {nil, []string{"empty"}},
		"no header":       {lines[1:], []string{"line 1:", "header"}},
		"newer":           {edit(0, `"version":1`, `"version":3`), []string{"line 1:", "newer"}},
		"no adverts":      {pick(0, 3), []string{"line 2:", "not granted"}},
		"altered payload": {edit(4, encode(answer.Data), encode([]byte(strings.Replace(string(answer.Data), "answer", "insult", 1)))), []string{"line 5:", "bad signature"}},
		"altered label":   {edit(4, `"first":1`, `"first":9`), []string{"line 5:", "not what the file says"}},
		"answer first":    {pick(0, 1, 2, 4, 3, 5, 6), []string{"line 4:", "depends on"}},
		"answer removed":  {pick(0, 1, 2, 3, 5, 6), []string{"line 5:", "depends on"}},
		"repeated":        {pick(0, 1, 2, 3, 3), []string{"line 5:", "repeated"}},
		"last removed":    {pick(0, 1, 2, 3, 4, 6), []string{"line 6:", "lost"}},
		"cut at a line":   {lines[:6], []string{"line 6:", "before its end"}},
		"cut in a line":   {append(pick(0, 1, 2), lines[3][:40]), []string{"line 4:", "cut short"}},
		"two exports":     {slices.Concat(lines, lines), []string{"line 8:", "follows the end"}},
		"endless line":    {append(pick(0), strings.Repeat("x", 5<<20)), []string{"line 2:", "longer"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := hearsay.Verify(within(t), strings.NewReader(strings.Join(c.lines, "\n")))
			refused(t, err, hearsay.ErrInvalidHistory, c.says...)
		})
	}
}

func TestTrimmedHistoryProvesTheGapOfAPublisherWithNoEventLeft(t *testing.T) {
	for name, replies := range map[string][]string{
		"that the last event names":                       {"answer"},
		"that the last event follows through another gap": {"answer", "afterthought"},
	} {
		t.Run(name, func(t *testing.T) {
			a := open(t, hearsay.Retain(hearsay.Retention{Events: 1}))
			atA := a.subscribe("chat")
			a.peer().publish("chat", "question")
			atA.expect("question")
			for _, reply := range replies {
				a.publish("chat", reply)
			}
			eventually(t, "only the last is left", func() bool { return a.topic("chat").Events == 1 })
			fresh, missing := open(t), uint64(len(replies)) // the question, and all replies but one
			imported, err := fresh.Import(within(t), strings.NewReader(a.export("chat")))
			check(t, err)
			equal(t, "added and missing", []uint64{imported.Added, imported.Missing}, []uint64{1, missing})
			sub := fresh.subscribe("chat", hearsay.FromStart())
			sub.expectGap(messages.GapRetention, missing)
			sub.expect(replies[len(replies)-1])
		})
	}
}

// publishRuns publishes count events of 1,000 bytes, many to a run.
func (n node) publishRuns(topic string, count int) {
	n.t.Helper()
	publisher, err := n.NewPublisher(topic)
	check(n.t, err)
	ctx := within(n.t)
	for range count {
		check(n.t, publisher.Publish(ctx, make([]byte, 1000)))
	}
	check(n.t, publisher.Flush(ctx))
}

func TestHistoryTrimmedInsideARunHoldsTheWholeRun(t *testing.T) {
	source := open(t)
	source.publishRuns("ticks", 5000)
	file := source.export("ticks")
	for _, keep := range []uint64{1, 2, 3} { // several, since one may end at the start of a run
		a := open(t, hearsay.Retain(hearsay.Retention{Events: keep}))
		_, err := a.Import(within(t), strings.NewReader(file))
		check(t, err)
		imported, err := open(t).Import(within(t), strings.NewReader(a.export("ticks")))
		check(t, err)
		equal(t, "added and missing", imported.Added+imported.Missing, 5000)
	}
}

// nosyFile does something before its first write.
type nosyFile struct {
	strings.Builder
	first func()
}

func (f *nosyFile) Write(data []byte) (int, error) {
	if f.Len() == 0 {
		f.first()
	}
	return f.Builder.Write(data)
}

func TestAnExportThatRetentionOvertakesIsValid(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{Events: 4000}))
	n.publishRuns("ticks", 5000)
	file := &nosyFile{first: func() { n.publishRuns("ticks", 2501) }}
	_, err := n.Export(within(t), "ticks", file)
	check(t, err)
	verified, err := hearsay.Verify(within(t), strings.NewReader(file.String()))
	check(t, err)
	equal(t, "events and missing", verified.Events+verified.Missing, 5000)
}

func TestHistoryThatFollowsARevokedEventImports(t *testing.T) {
	a := open(t)
	b := a.peer()
	id, err := a.CreateTopic(within(t))
	check(t, err)
	topic := id.String()
	atA := a.subscribe(topic)
	check(t, a.Grant(within(t), topic, b.Status().Publisher))
	b.publish(topic, "slander")
	atA.expect("slander")
	a.publish(topic, "denial")
	check(t, a.Revoke(within(t), topic, b.Status().Publisher, 0))
	fresh := open(t)
	_, err = fresh.Import(within(t), strings.NewReader(a.export(topic)))
	check(t, err)
	fresh.subscribe(topic, hearsay.FromStart()).expect("denial")
}

// heldStore is an empty store whose commits wait while its gate is locked.
type heldStore struct {
	gate    sync.Mutex
	commits atomic.Int64
}

func (*heldStore) Scan(_, _ []byte, _ func(_, _ []byte) bool) error { return nil }
func (*heldStore) Room() error                                      { return nil }
func (s *heldStore) Commit([]engine.Write) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	s.commits.Add(1)
	return nil
}

func TestImportSharesSyncsAndWaitsForTheLast(t *testing.T) {
	const runs = 100
	a, store := open(t), &heldStore{}
	a.publishRange("ticks", 0, runs)
	file, b := a.export("ticks"), open(t, hearsay.Store(store))
	store.gate.Lock()
	release := sync.OnceFunc(store.gate.Unlock)
	defer release()
	done := make(chan error, 1)
	go func() {
		_, err := b.Import(within(t), strings.NewReader(file))
		done <- err
	}()
	eventually(t, "every run is appended with no sync", func() bool { return b.topic("ticks").Counters.Received == runs })
	equal(t, "imports that returned early", len(done), 0)
	release()
	check(t, <-done)
	if commits := store.commits.Load(); commits > runs/10 {
		t.Fatalf("%d commits for %d runs", commits, runs)
	}
}
