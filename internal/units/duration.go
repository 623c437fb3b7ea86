package units

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationForm = regexp.MustCompile(`^(?:0|(?:\d*\.?\d+(?:ns|us|µs|ms|s|m|h|d|w))+)$`)
	longUnit     = regexp.MustCompile(`[\d.]+[dw]`)
)

// ParseDuration reads a duration such as 250ms, 1h30m or 7d. A day is 24 hours
// and a week 7 days. Units are in lower case, since 1M could be meant as a month.
func ParseDuration(text string) (time.Duration, error) {
	clean := strings.TrimSpace(text)
	if !durationForm.MatchString(clean) {
		return 0, fmt.Errorf("%.40q is not a duration; write it like 250ms, 30s, 1h30m or 7d", text)
	}
	d, err := time.ParseDuration(longUnit.ReplaceAllStringFunc(clean, func(part string) string {
		n, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			n *= 7
		}
		return strconv.FormatFloat(24*n, 'f', -1, 64) + "h"
	}))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a duration of at most 290 years; write it like 30s or 7d", text)
	}
	return d, nil
}
