package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFleetReportHasEveryFigureAndNoTargets(t *testing.T) {
	s, all := fleetSuite(), results{}
	for _, m := range s.measurements {
		got := figures{"empty memory": 0, "release formed": 4, "release settled": 4}
		for _, name := range []string{"seconds", "cpu", "idle cpu", "memory", "bytes", "new topic", "formed", "settled"} {
			got[name] = 1
		}
		for _, role := range topicRoles {
			got[role+" memory"], got[role+" start"] = 1, 1
		}
		all[m.name] = []figures{got}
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
	for _, unwanted := range []string{"NaN", "Target", "| met", "≤"} {
		if strings.Contains(fleetReport(all).String(), unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	if judged := judge(s.targets(all)); strings.Count(judged, "| met |") != len(s.targets(all)) {
		t.Errorf("some targets were not judged: %s", judged)
	}
}
