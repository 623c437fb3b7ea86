package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// facts is a set of lines. Each starts with its subject, and a colon.
type facts map[string]bool

func (f facts) add(subject, format string, args ...any) {
	f[strings.TrimSpace(subject+": "+fmt.Sprintf(format, args...))] = true
}

func (f facts) sorted() []string { return slices.Sorted(maps.Keys(f)) }

func readRecord(path string) (facts, error) {
	text, err := os.ReadFile(path)
	recorded := facts{}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimSpace(line)
		if line != "" {
			recorded[line] = true
		}
	}
	return recorded, err
}

// broken describes each recorded line that no longer holds, and what holds instead.
func broken(recorded, now facts) error {
	var report strings.Builder
	for _, line := range recorded.sorted() {
		if now[line] {
			continue
		}
		fmt.Fprintf(&report, "\n- %s", line)
		subject, _, _ := strings.Cut(line, ": ")
		for _, other := range now.sorted() {
			if !recorded[other] && strings.HasPrefix(other, subject+": ") {
				fmt.Fprintf(&report, "\n+ %s", other)
			}
		}
	}
	if report.Len() == 0 {
		return nil
	}
	return fmt.Errorf("users rely on what was removed or changed; put it back, and add the new beside it:%s", &report)
}

// record writes every record in dir, or none if any would lose a line.
func record(dir string, now map[string]facts) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(now)) {
		recorded, err := readRecord(filepath.Join(dir, name))
		if err == nil {
			err = broken(recorded, now[name])
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, lines := range now {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines.sorted(), "\n")+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}
