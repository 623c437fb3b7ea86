package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestQueueReportHasEveryFigure(t *testing.T) {
	s, all := queueSuite(usualJobs), results{}
	for _, m := range s.measurements {
		all[m.name] = []figures{{"rate": 1}}
	}
	manual, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	docs := t.TempDir()
	if err := os.WriteFile(filepath.Join(docs, "performance.md"), manual, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.write(docs, all, 1); err != nil {
		t.Fatal(err)
	}
	if page := queueReport(all, 1).String(); strings.Contains(page, "NaN") {
		t.Errorf("a figure is missing: %s", page)
	}
	if judged := judge(s.targets(all)); strings.Count(judged, "| met |") != len(s.targets(all)) {
		t.Errorf("some targets were not judged: %s", judged)
	}
	if queueSuite(leastJobs).write != nil {
		t.Error("a trial with fewer jobs would write the page")
	}
}

func TestAJobDoneTwiceDoesNotPassForAnother(t *testing.T) {
	var ends []error
	jobs := &tally{done: make([]atomic.Bool, 2), end: func(err error) { ends = append(ends, err) }}
	for _, job := range []int{0, 0, 1} {
		jobs.add(jobPayload(job))
	}
	if len(ends) != 2 || errors.Is(ends[0], errAllDone) || !errors.Is(ends[1], errAllDone) {
		t.Errorf("the run ended with %v", ends)
	}
}
