package limits

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/messages"
)

func TestEveryRefusalIsCountedAndOneAMinuteIsLogged(t *testing.T) {
	var log strings.Builder
	now := time.Unix(1e9, 0)
	clock := func() time.Time { return now }
	first, second := New(slog.New(slog.NewTextHandler(&log, nil)), clock), New(slog.New(slog.DiscardHandler), clock)
	for range 90 {
		if err := first.Refuse(Topics, "at most %d", 3); !errors.Is(err, messages.ErrLimit) {
			t.Fatal(err)
		}
		now = now.Add(time.Second)
	}
	if lines := strings.Count(log.String(), "at most 3"); lines != 2 {
		t.Errorf("%d lines in 90 s", lines)
	}
	second.Note(Topics, "the latest")
	if all := Merge(first.List(), second.List()); len(all) != 1 || all[0].Count != 91 || all[0].Message != "the latest" {
		t.Errorf("merged, they are %+v", all)
	}
}

func TestTheDocsNameEveryLimit(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range Names {
		if !strings.Contains(string(docs), "`"+string(name)+"`") {
			t.Errorf("docs/guarantees.md lacks %s", name)
		}
	}
}
