package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestThePageHasEveryFigureAndNoTargets(t *testing.T) {
	all := results{}
	for _, m := range measurements {
		all[m.name] = []figures{{"rate": 1, "p50": 1, "p99": 2, "memory": 1, "start empty": 1, "pipe": 1}}
	}
	docs := t.TempDir()
	path := filepath.Join(docs, "performance.md")
	if err := os.WriteFile(path, []byte("<!-- begin: written by bench/ -->\n<!-- end: written by bench/ -->\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Join(docs, "images"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := writeReport(docs, all, 1); err != nil {
		t.Fatal(err)
	}
	written, _ := os.ReadFile(path)
	// A NaN is a figure from a measurement whose name is misspelt.
	for _, unwanted := range []string{"NaN", "Target", "| met", "missed", "≤", "≥"} {
		if strings.Contains(string(written)+latencyChart(all)+throughputChart(all), unwanted) {
			t.Errorf("the page or a chart has %q", unwanted)
		}
	}
	if judged := judge(targets(all)); strings.Count(judged, "≤")+strings.Count(judged, "≥") != len(targets(all)) {
		t.Errorf("some targets were not judged: %s", judged)
	}
}

func TestOnlyTargetsWhoseMeasurementsRanAreJudged(t *testing.T) {
	judged := judge(targets(results{"large": {{"rate": 1}}, "large nats": {{"rate": 2}}, "nats": {{"rate": 1}}}))
	if _, rows, _ := strings.Cut(judged, "---|\n"); rows != "| 64 KiB payloads ÷ NATS core | 0.5× | ≥ 0.6× | **missed** |\n" {
		t.Errorf("judged: %s", judged)
	}
}
