package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValueReportHasEveryFigureAndNoTargets(t *testing.T) {
	s, all := valueSuite(usualKeys), results{}
	for _, m := range s.measurements {
		all[m.name] = []figures{{"bytes": 1, "seconds": 1, "memory": 1, "heap": 1, "get": 1, "put": 1, "puts at once": 1}}
	}
	manual, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "performance.md")
	if err := os.WriteFile(path, manual, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.write(filepath.Dir(path), all, 1); err != nil {
		t.Fatal(err)
	}
	for _, unwanted := range []string{"NaN", "Target", "| met", "≤", "≥"} {
		if strings.Contains(valueReport(all, 1).String(), unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	if judged := judge(s.targets(all)); strings.Count(judged, "| met |") != len(s.targets(all)) {
		t.Errorf("some targets were not judged: %s", judged)
	}
	if valueSuite(leastKeys).write != nil {
		t.Error("a trial with fewer keys would write the page")
	}
}

func TestOnlyTheTableThatWasWrittenPassesItsCheck(t *testing.T) {
	err := withRig("", func(r *rig) error {
		node, err := r.open(t.Context())
		if err != nil {
			return err
		}
		written := table{keys: 100, writes: 2}
		if err := written.fill(t.Context(), node); err != nil {
			return err
		}
		for _, other := range []table{{keys: 99, writes: 2}, {keys: 101, writes: 2}, {keys: 100, writes: 1}} {
			if other.expect(t.Context(), node) == nil {
				t.Errorf("%+v passed for %+v", written, other)
			}
		}
		return written.expect(t.Context(), node)
	})
	if err != nil {
		t.Fatal(err)
	}
}
