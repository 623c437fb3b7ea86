package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/text/units"
)

// positive is a flag whose value is more than zero, so that zero means it was left out.
type positive[T ~int | ~int64 | ~uint64] struct {
	value *T
	kind  string
	parse func(string) (T, error)
	show  func(T) string
}

func (p positive[T]) Set(text string) error {
	value, err := p.parse(text)
	if err == nil && value <= 0 {
		err = errors.New("it must be more than 0")
	}
	*p.value = value
	return err
}

func (p positive[T]) String() string {
	if *p.value == 0 {
		return ""
	}
	return p.show(*p.value)
}

func (p positive[T]) Type() string { return p.kind }

func durationFlag(value *time.Duration) positive[time.Duration] {
	return positive[time.Duration]{value, "duration", units.ParseDuration, time.Duration.String}
}

// waitFlag is a duration that may be "forever".
func waitFlag(value *time.Duration) positive[time.Duration] {
	return positive[time.Duration]{value, "duration", units.ParseWait, units.Wait}
}

func sizeFlag(value *int64) positive[int64] {
	return positive[int64]{value, "size", units.ParseSize, units.Size[int64]}
}

func countFlag[T int | int64 | uint64](value *T) positive[T] {
	parse := func(text string) (T, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return 0, errors.New("write a whole number, 1 or more")
		}
		return T(n), nil
	}
	return positive[T]{value, "N", parse, func(n T) string { return strconv.FormatInt(int64(n), 10) }}
}

// single is a flag of text that is refused a second time, where a user may expect both to count.
type single struct {
	value *string
	given bool
}

func singleFlag(value *string) *single { return &single{value: value} }

func (s *single) Set(text string) error {
	if s.given {
		return fmt.Errorf("it is already given as %.80q; give it once", *s.value)
	}
	*s.value, s.given = text, true
	return nil
}

func (s *single) String() string { return *s.value }

func (s *single) Type() string { return "string" }

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// exclusive refuses two of the named flags together.
func exclusive(cmd *cobra.Command, names ...string) error {
	first := ""
	for _, name := range names {
		if !cmd.Flags().Changed(name) {
			continue
		} else if first != "" {
			return usagef("--%s and --%s do not go together; leave out one", first, name)
		}
		first = name
	}
	return nil
}
