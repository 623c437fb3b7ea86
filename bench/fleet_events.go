package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

const numberDigits = 8

// numberedEvents returns random events for each of that many parts. Each begins with its part's number.
func numberedEvents(parts, each int) []events {
	all := slices.Collect(slices.Chunk(randomEvents(parts*each, payloadSize), each))
	for i, part := range all {
		for _, data := range part {
			copy(data, fmt.Sprintf("%0*d", numberDigits, i))
		}
	}
	return all
}

// expectNumbered reads every event of numberedEvents once, and each part's in order.
func expectNumbered(sub *api.Subscription, parts []events) error {
	left, total := slices.Clone(parts), len(parts)*len(parts[0])
	for read := range total {
		data, err := nextEvent(sub)
		if err != nil {
			return fmt.Errorf("after %d of %d events: %w", read, total, err)
		}
		i, err := strconv.Atoi(string(data[:min(len(data), numberDigits)]))
		if err != nil || i >= len(left) || len(left[i]) == 0 || !bytes.Equal(data, left[i][0]) {
			return fmt.Errorf("event %d of %d is repeated, out of order or damaged", read+1, total)
		}
		left[i] = left[i][1:]
	}
	return nil
}
