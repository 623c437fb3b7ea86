package lines

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The sizes lie around the reader's buffer and around the limit.
func TestLinesComeOutAsTheyWentIn(t *testing.T) {
	const buffer, limit = 64 << 10, 100_000
	rapid.Check(t, func(t *rapid.T) {
		var input strings.Builder
		var want []string
		count := rapid.IntRange(0, 5).Draw(t, "count")
		for i := range count {
			size := rapid.SampledFrom([]int{2, buffer, limit, 2 * buffer, 3 * buffer}).Draw(t, "size") + rapid.IntRange(-2, 2).Draw(t, "off")
			line := strings.Repeat("\r\xff", size)[size:]
			ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
			if i == count-1 && size > 0 && rapid.Bool().Draw(t, "unended") {
				ending = ""
			}
			input.WriteString(line + ending)
			want = append(want, line)
		}
		r := NewReader(strings.NewReader(input.String()), limit)
		for i, line := range want {
			got, err := r.Next()
			if tooLong, _ := errors.AsType[*TooLongError](err); len(line) > limit {
				if tooLong == nil || *tooLong != (TooLongError{uint64(i + 1), len(line), limit}) {
					t.Fatalf("line %d of %d bytes: %#v", i+1, len(line), err)
				}
			} else if string(got) != line || err != nil {
				t.Fatalf("line %d of %d bytes came as %d, %v", i+1, len(line), len(got), err)
			}
		}
		if got, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last line: %d bytes, %v", len(got), err)
		}
	})
}

func TestOnlyTheEndingIsRemoved(t *testing.T) {
	r := NewReader(strings.NewReader("\ufeffa\r\r\n b \r"), 10)
	for _, want := range []string{"\ufeffa\r", " b \r"} {
		if got, err := r.Next(); string(got) != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestTooLongSaysHowLong(t *testing.T) {
	for want, in := range map[string]io.Reader{
		"line 1 is 1 byte over 1 MiB and an event holds at most 1 MiB": io.LimitReader(endless{}, 1<<20+1),
		"line 1 is 2.3 MiB and an event holds at most 1 MiB":           io.LimitReader(endless{}, 2411724),
		"line 1 is over 64 MiB and an event holds at most 1 MiB":       endless{},
	} {
		if _, err := NewReader(in, 1<<20).Next(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
