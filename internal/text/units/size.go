// Package units reads sizes and durations as people type them, and writes sizes
// and counts as people read them. It refuses what it would have to guess at.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?$`)

// ParseSize reads a number of bytes such as 4096, 500MB or 1.5GiB, in any letter
// case. kB, MB, GB and TB are powers of 1000; KiB, MiB, GiB and TiB of 1024.
func ParseSize(text string) (int64, error) {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil || parts[2] == "" && strings.Contains(parts[1], ".") {
		return 0, fmt.Errorf("%.40q is not a size; write it like 4096, 500MB or 1GiB", text)
	}
	size, err := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		base := 1000.0
		if parts[3] != "" {
			base = 1024
		}
		size *= math.Pow(base, float64(strings.Index("kmgt", parts[2])+1))
	}
	if err != nil || size > 1<<53 {
		return 0, fmt.Errorf("the size %.40q is too large; the most is 8192TiB", text)
	}
	return int64(math.Round(size)), nil
}

// Size writes a number of bytes, such as "512 B" or "2.3 MiB".
func Size[T ~int | ~int64 | ~uint64](bytes T) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1023.95; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0"), "KMGTPE"[unit])
}

// Count writes a number of things, such as "1 event" or "2 events".
func Count[T ~int | ~int64 | ~uint64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
