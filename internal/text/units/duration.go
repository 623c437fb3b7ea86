package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationForm = regexp.MustCompile(`^(?:0|(?:\d*\.?\d+(?:ns|us|µs|ms|s|m|h|d|w|y))+)$`)
	longUnit     = regexp.MustCompile(`[\d.]+[dwy]`)
	hoursIn      = map[byte]float64{'d': 24, 'w': 7 * 24, 'y': 365 * 24}
)

const forever = "forever"

// ParseWait reads a duration or "forever", which is the largest.
func ParseWait(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), forever) {
		return math.MaxInt64, nil
	}
	d, err := ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or as %s", err, forever)
	}
	return d, nil
}

// Wait writes what ParseWait reads.
func Wait(d time.Duration) string {
	if d == math.MaxInt64 {
		return forever
	}
	return d.String()
}

// ParseDuration reads a duration such as 250ms, 1h30m or 7d. A day is 24 hours, a week
// 7 days and a year 365. Units are in lower case, since 1M could be meant as a month.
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
		return strconv.FormatFloat(hoursIn[part[len(part)-1]]*n, 'f', -1, 64) + "h"
	}))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a duration of at most 290 years; write it like 30s or 7d", text)
	}
	return d, nil
}

// Age writes how long ago something was, in its two largest units.
func Age(d time.Duration) string {
	seconds := int64(max(d, 0) / time.Second)
	minutes, hours, days := seconds/60, seconds/3600, seconds/86400
	switch {
	case days > 0:
		return fmt.Sprintf("%dd%dh", days, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%dm", hours, minutes%60)
	case minutes > 0:
		return fmt.Sprintf("%dm%ds", minutes, seconds%60)
	}
	return fmt.Sprintf("%ds", seconds)
}
