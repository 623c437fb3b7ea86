// Command bench runs the same workloads on Hearsay and on its peers, and writes
// the tables and the charts of docs/performance.md. It needs Linux, and a machine
// that is doing nothing else: it counts all traffic on loopback.
//
// Each measurement has a process of its own, and the measurements take turns, so
// that drift in the machine falls on all alike. Every figure is a median,
// except that the longest measurements run once.
// The targets are judged on standard output, and not in the page.
//
// With -links it measures real node processes over slow, long and flapping links
// instead, once each and many at a time, and writes that page's other tables.
// With -values it measures the table of latest values, and writes the tables for that.
// With -queues it does the same for work queues, with -fleet for many leaves, topics and nodes,
// and with -mqtt for clients of MQTT, beside Debian's Mosquitto.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

// figures are one measurement's results, by name.
type figures map[string]float64

func (f figures) String() (text string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text += fmt.Sprintf("%s=%.4g ", name, f[name])
	}
	return text
}

// results holds every round of every measurement.
type results map[string][]figures

func (r results) all(measurement, figure string) (values []float64) {
	for _, round := range r[measurement] {
		values = append(values, round[figure])
	}
	slices.Sort(values)
	return values
}

// median is NaN for a measurement that did not run, and so is whatever is computed from it.
func (r results) median(measurement, figure string) float64 {
	values := r.all(measurement, figure)
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// suite is the measurements that fill one block of performance.md, each in a process of its own.
type suite struct {
	measurements []measurement
	// flags make a child process choose the same suite.
	flags   []string
	targets func(results) []target
	// write is nil if the figures are not those that the page describes.
	write func(docs string, all results, rounds int) error
}

func main() {
	rounds := flag.Int("rounds", 3, "how often to run each measurement")
	only := flag.String("only", "", "run the measurements that match this `regexp`, and write nothing")
	docs := flag.String("docs", "../docs", "the `directory` of performance.md")
	child := flag.String("child", "", "run this one `measurement` here, and print its figures")
	links := flag.Bool("links", false, "measure nodes over shaped links instead")
	values := flag.Bool("values", false, "measure the table of latest values instead")
	keys := flag.Int("keys", usualKeys, "with -values, measure this `many` keys; any but the default writes nothing")
	queues := flag.Bool("queues", false, "measure work queues instead")
	jobs := flag.Int("jobs", usualJobs, "with -queues, measure this `many` jobs; any but the default writes nothing")
	fleet := flag.Bool("fleet", false, "measure many leaves, topics and nodes instead")
	mqtt := flag.Bool("mqtt", false, "measure clients of MQTT instead")
	binary := flag.String("binary", "", "measure the hearsay program at this `path` instead of building it, and write nothing")
	profile := flag.String("cpuprofile", "", "with -child, write a CPU profile of this process to this `file`")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	chosen := suite{measurements: measurements, targets: targets, write: writeReport}
	switch {
	case *values:
		chosen = valueSuite(*keys)
	case *queues:
		chosen = queueSuite(*jobs)
	case *fleet:
		chosen = fleetSuite()
	case *mqtt:
		chosen = mqttSuite()
	}
	switch {
	case *fleet && (*values || *queues || *links || *mqtt):
		err = errors.New("-fleet is a suite of its own; leave out -values, -queues, -links and -mqtt")
	case *mqtt && (*values || *links || *queues):
		err = errors.New("-mqtt is a suite of its own; leave out -values, -links and -queues")
	case *queues && (*values || *links || *binary != ""):
		err = errors.New("-queues measures this tree's library; leave out -values, -links and -binary")
	case *jobs != usualJobs && !*queues:
		err = errors.New("-jobs does nothing without -queues")
	case *jobs < leastJobs || *jobs > mostJobs:
		err = fmt.Errorf("-jobs is %d; give from %d to %d", *jobs, leastJobs, mostJobs)
	case *values && (*links || *binary != ""):
		err = errors.New("-values measures this tree's library; leave out -links and -binary")
	case *keys != usualKeys && !*values:
		err = errors.New("-keys does nothing without -values")
	case *keys < leastKeys || *keys > mostKeys:
		err = fmt.Errorf("-keys is %d; give from %d to %d", *keys, leastKeys, mostKeys)
	case *child != "":
		err = chosen.measureHere(ctx, *child, *binary, *profile)
	case *profile != "":
		err = errors.New("-cpuprofile does nothing without -child")
	case *links:
		err = measureLinks(ctx, *binary, *only, *docs)
	default:
		err = chosen.measureAll(ctx, max(*rounds, 1), *binary, *only, *docs)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (s suite) measureAll(ctx context.Context, rounds int, binary, only, docs string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	todo := slices.DeleteFunc(slices.Clone(s.measurements), func(m measurement) bool { return !chosen.MatchString(m.name) })
	if len(todo) == 0 {
		return fmt.Errorf("-only %q matches none of these:%s", only, s.names())
	}
	write := only == "" && binary == "" && s.write != nil
	if slices.ContainsFunc(todo, func(m measurement) bool { return m.runProgram != nil }) {
		var remove func()
		binary, remove, err = program(ctx, binary)
		if err != nil {
			return err
		}
		defer remove()
	}
	all := results{}
	for round := range rounds {
		for _, m := range todo {
			if round > 0 && m.firstRoundOnly {
				continue
			}
			start := time.Now()
			cmd := exec.CommandContext(ctx, self, append([]string{"-child", m.name, "-binary", binary}, s.flags...)...)
			cmd.Stderr = os.Stderr
			cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it removes its files
			out, err := cmd.Output()
			var got figures
			if err == nil {
				err = json.Unmarshal(out, &got)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			log.Printf("round %d, %s, %.0f s: %s", round+1, m.name, time.Since(start).Seconds(), got)
			all[m.name] = append(all[m.name], got)
			syscall.Sync() // or one measurement's dirty pages are the next one's work
		}
	}
	defer fmt.Print(judge(s.targets(all)))
	if !write {
		return nil
	}
	return s.write(docs, all, rounds)
}

func (s suite) names() (lines string) {
	for _, m := range s.measurements {
		lines += "\n  " + m.name
	}
	return lines
}

func (s suite) measureHere(ctx context.Context, name, binary, profile string) (err error) {
	i := slices.IndexFunc(s.measurements, func(m measurement) bool { return m.name == name })
	if i < 0 {
		return fmt.Errorf("there is no measurement %q among these:%s", name, s.names())
	}
	m := s.measurements[i]
	if m.runProgram != nil {
		path, remove, err := program(ctx, binary)
		if err != nil {
			return err
		}
		defer remove()
		m.run = func(ctx context.Context) (figures, error) { return m.runProgram(ctx, path) }
	}
	if profile != "" {
		file, createErr := os.Create(profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	got, err := m.run(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(got)
}
