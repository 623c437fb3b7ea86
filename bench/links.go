package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// linksWriter names the block of performance.md that these measurements fill.
const linksWriter = "bench/ -links"

// linkMeasurement is one measurement over shaped links. All start at once, unless they name one to wait for.
type linkMeasurement struct {
	name, after string
	deadline    time.Duration
	// run keeps in got what it has measured even if it fails. ctx ends when it returns.
	run func(r *rig, ctx context.Context, got figures) error
}

// outcome is what a measurement found, and why it did not finish.
type outcome struct {
	figures
	err error
}

const (
	kbit = 1000
	mbit = 1000 * kbit
	// fastLink is the one bandwidth at which nodes are busy.
	fastLink = 100 * mbit

	shortTrip = 20 * time.Millisecond
	longTrip  = 600 * time.Millisecond
)

var (
	bandwidths = []int64{64 * kbit, 256 * kbit, 2 * mbit, fastLink}
	roundTrips = []time.Duration{shortTrip, longTrip}
	paths      = []path{{name: "direct"}, {name: "fresh relays", relays: 2}, {name: "carrying relays", relays: 2, carrying: true}}
)

// shaped returns a link whose share of the round trip is roundTrip.
func shaped(bitsPerSecond int64, roundTrip time.Duration) proxy.Shape {
	return proxy.Shape{BitsPerSecond: bitsPerSecond, Delay: roundTrip / 2}
}

func bandwidthName(bitsPerSecond int64) string {
	if bitsPerSecond >= mbit {
		return fmt.Sprint(bitsPerSecond/mbit, " Mbit/s")
	}
	return fmt.Sprint(bitsPerSecond/kbit, " kbit/s")
}

func catchUpName(bitsPerSecond int64, roundTrip time.Duration, p path) string {
	return fmt.Sprintf("catch-up %s %d ms %s", bandwidthName(bitsPerSecond), roundTrip.Milliseconds(), p.name)
}

// linkMeasurements lists each after the one that it waits for.
func linkMeasurements() []linkMeasurement {
	const slowDeadline = 4 * time.Minute
	all := []linkMeasurement{
		{name: "beside a backlog", deadline: time.Minute, run: (*rig).besideBacklog},
		{name: "wire through a relay", deadline: slowDeadline, run: (*rig).wireThroughRelay},
		{name: "flapping", deadline: 2 * time.Minute, run: (*rig).flapping},
		{name: "json", deadline: time.Minute, run: (*rig).similarJSON},
		{name: "idle pair", deadline: quietSettle + quietWatch + time.Minute, run: quietLine(1)},
		{name: "idle line", deadline: quietSettle + quietWatch + time.Minute, run: quietLine(2)},
	}
	// Fast links keep the machine busy, so they wait until most of the slow ones are done.
	// Then they run two at a time: one that is direct, and one through relays.
	lastFast := map[int]string{0: all[1].name, 2: all[1].name}
	for _, bandwidth := range bandwidths {
		for _, roundTrip := range roundTrips {
			for _, p := range paths {
				m := linkMeasurement{name: catchUpName(bandwidth, roundTrip, p), deadline: slowDeadline, run: p.catchUp(bandwidth, roundTrip)}
				if bandwidth == fastLink {
					m.after, m.deadline = lastFast[p.relays], 150*time.Second
					lastFast[p.relays] = m.name
				}
				all = append(all, m)
			}
		}
	}
	return append(all, linkMeasurement{name: "compression", after: lastFast[2], deadline: 40 * time.Second, run: (*rig).compressionCost})
}

func measureLinks(ctx context.Context, binary, only, docs string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	all := linkMeasurements()
	if !slices.ContainsFunc(all, func(m linkMeasurement) bool { return chosen.MatchString(m.name) }) {
		var names strings.Builder
		for _, m := range all {
			names.WriteString("\n  " + m.name)
		}
		return fmt.Errorf("-only %q matches none of these:%s", only, names.String())
	}
	path, remove, err := program(ctx, binary)
	if err != nil {
		return err
	}
	defer remove()
	outcomes := runLinks(ctx, path, all, chosen)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	defer fmt.Print(judge(linkTargets(outcomes)))
	switch {
	case only != "":
		return nil
	case binary == "":
		return linkReport(outcomes).write(docs, linksWriter)
	}
	fmt.Print(linkReport(outcomes).String())
	return nil
}

// runLinks runs the chosen measurements, and logs each as it ends.
func runLinks(ctx context.Context, binary string, all []linkMeasurement, chosen *regexp.Regexp) map[string]*outcome {
	outcomes, ended := map[string]*outcome{}, map[string]chan struct{}{}
	var running sync.WaitGroup
	for _, m := range all {
		got, turn, done := &outcome{figures: figures{}}, ended[m.after], make(chan struct{})
		outcomes[m.name], ended[m.name] = got, done
		running.Go(func() {
			defer close(done)
			if turn != nil {
				<-turn
			}
			if !chosen.MatchString(m.name) || ctx.Err() != nil {
				return
			}
			start := time.Now()
			got.err = withRig(binary, func(r *rig) error {
				ctx, cancel := context.WithTimeout(ctx, m.deadline)
				defer cancel()
				return m.run(r, ctx, got.figures)
			})
			log.Printf("%s, %.0f s: %s%s", m.name, time.Since(start).Seconds(), got.figures, got.failure())
		})
	}
	running.Wait()
	return outcomes
}

// failure says in a line why the measurement did not finish, or is empty.
func (o *outcome) failure() string {
	if o.err == nil {
		return ""
	}
	text := strings.ReplaceAll(o.err.Error(), "\n", "; ")
	if errors.Is(o.err, context.DeadlineExceeded) {
		text = strings.ReplaceAll(text, context.DeadlineExceeded.Error(), "the deadline")
	}
	return "failed: " + text
}
