package api

import (
	"testing"

	"github.com/hearsay/hearsay"
)

func TestObserverLeavesNoTraceAndAGapNamesItsReader(t *testing.T) {
	f := start(t, Options{}, hearsay.Retain(hearsay.Retention{Events: 1}))
	for _, payload := range []string{"1", "2", "3"} {
		f.publish("log", payload)
	}
	topic := func() hearsay.TopicStatus { return f.node.Status().Topics[0] }
	f.eventually("retention has run", func() bool { return topic().Events == 1 })
	read := func(query string) {
		r := f.subscribe("topic=log&from=start&count=1&" + query)
		if gap := r.notice().Gap; gap == nil || gap.Count != 2 {
			t.Fatalf("with %s the gap is %v, want one of 2", query, gap)
		}
		r.expect("3")
		r.expectEnd()
	}

	read("observer")
	if got := topic(); got.Missed != 0 || got.Delivered != 0 || len(got.MissedBy) != 0 {
		t.Errorf("an observer left %+v and %+v", got.Counts, got.MissedBy)
	}
	read("name=till")
	read("name=audit")
	read("name=till")
	got := topic()
	if by := got.MissedBy; got.Missed != 6 || len(by) != 2 || by[0].Reader != "till" || by[0].Missed != 4 || by[1].Reader != "audit" {
		t.Errorf("got %d missed by %+v, want 4 by till and 2 by audit", got.Missed, by)
	}
	if refusal := f.refusal("GET /v1/subscribe?topic=log&observer&durable=d", nil); refusal.Code != "invalid" {
		t.Errorf("a durable observer got %+v", refusal)
	}
}
