package main

import (
	"context"
	"fmt"
	"time"
)

const (
	// usualKeys is the size of the table that performance.md describes.
	usualKeys           = 100_000
	leastKeys, mostKeys = 1000, 1_000_000
	// rewrites is how often each key is written in a table that has a history.
	rewrites = 10
)

// valueSuite measures a table of that many keys, one of ten times as many, and one of a tenth beside JetStream.
func valueSuite(keys int) suite {
	s := suite{
		measurements: []measurement{
			once(inProcess("newcomer", table{keys: keys, writes: 1}.newcomers)),
			once(inProcess("newcomer rewritten", table{keys: keys, writes: rewrites}.newcomers)),
			once(inProcess("held", table{keys: keys, writes: 1}.hold)),
			once(inProcess("held 10x", table{keys: 10 * keys, writes: 1}.hold)),
			inProcess("local", table{keys: keys / 10}.onNode),
			inProcess("local jetstream", table{keys: keys / 10}.onJetStream),
		},
		flags:   []string{"-values", "-keys", fmt.Sprint(keys)},
		targets: valueTargets,
	}
	if keys == usualKeys {
		s.write = func(docs string, all results, rounds int) error {
			return valueReport(all, rounds).write(docs, valuesWriter)
		}
	}
	return s
}

// inProcess is onRig for the library. The deadline is for values that never come.
func inProcess(name string, measure func(context.Context, *rig, figures) error) measurement {
	return measurement{name: name, run: func(ctx context.Context) (figures, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
		defer cancel()
		got := figures{}
		return got, withRig("", func(r *rig) error { return measure(ctx, r, got) })
	}}
}

// perSecond times work, which does that many things.
func perSecond(count int, work func() error) (float64, error) {
	start := time.Now()
	err := work()
	return float64(count) / time.Since(start).Seconds(), err
}
