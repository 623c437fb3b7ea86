package units

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "12B": 12, "500MB": 500e6, "500mb": 500e6, "1G": 1e9, "1GiB": 1 << 30, " 1.5 KiB\r\n": 1536, "2Ti": 2 << 40, "1.1kB": 1100, //nolint:gocritic // the spaces are the point
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "MB", "-1", "1.5", "1,5GB", "1e9", "1iB", "5 apples", "99999999TB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q: got %d", text, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "7d": 7 * day, "1.5d": 36 * time.Hour, "2w1d1s": 15*day + time.Second, "1.5µs": 1500,
		"10y": 3650 * day, "1y2d": 367 * day,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "d", "-1s", "1M", "1Y", "300y", "1.2.3d", "999999w"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestParseWait(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "2d": 48 * time.Hour, "forever": math.MaxInt64, "FOREVER": math.MaxInt64, " Forever\r\n": math.MaxInt64, //nolint:gocritic // the spaces are the point
	} {
		if got, err := ParseWait(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
		if again, err := ParseWait(Wait(want)); again != want || err != nil {
			t.Errorf("%q, written as %q: got %v, %v", text, Wait(want), again, err)
		}
	}
	if got := Wait(math.MaxInt64); got != "forever" {
		t.Errorf("the longest wait is written as %q", got)
	}
	for _, text := range []string{"", "60", "-1s", "never", "for ever", "forever1s", "999999w"} {
		got, err := ParseWait(text)
		if err == nil || !strings.Contains(err.Error(), "30s") || !strings.HasSuffix(err.Error(), "or as forever") {
			t.Errorf("%q: got %v, %v; want an error that shows both forms", text, got, err)
		}
	}
}

func TestSize(t *testing.T) {
	for bytes, want := range map[uint64]string{0: "0 B", 1023: "1023 B", 1024: "1 KiB", 1<<20 - 1: "1 MiB", 2411724: "2.3 MiB", math.MaxUint64: "16 EiB"} {
		if got := Size(bytes); got != want {
			t.Errorf("%d: got %q, want %q", bytes, got, want)
		}
	}
}
