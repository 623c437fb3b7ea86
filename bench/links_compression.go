package main

import (
	"context"
	"fmt"
	"time"
)

// compressionCost times backlogs of JSON and of random bytes, of the same sizes, over plain loopback.
func (r *rig) compressionCost(ctx context.Context, got figures) error {
	const rounds, count = 3, 100_000
	json := jsonEvents(count, 5)
	kinds := []struct {
		name    string
		backlog events
	}{{"json", json}, {"random", randomEvents(count, int(json.bytes()/count))}}
	l, err := r.line(ctx, noProxy)
	if err != nil {
		return err
	}
	speeds := results{}
	for round := range rounds {
		for _, kind := range kinds {
			topic := fmt.Sprint(kind.name, ".", round)
			if err := kind.backlog.publish(ctx, l.first(), topic); err != nil {
				return err
			}
			start := time.Now()
			sub, err := l.last().subscribe(ctx, topic, "start")
			if err != nil {
				return err
			}
			if _, err := kind.backlog.expect(sub); err != nil {
				return err
			}
			speeds[kind.name] = append(speeds[kind.name], figures{"MB/s": kind.backlog.bytes() / 1e6 / time.Since(start).Seconds()})
			got[kind.name+" MB/s"] = speeds.median(kind.name, "MB/s")
		}
	}
	return nil
}
