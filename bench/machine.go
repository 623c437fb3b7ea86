package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const mib = 1 << 20

// loopback measures the wire alike for all: every byte on the interface, TCP/IP headers and acks included.
type loopback struct{}

func (loopback) Sent() uint64 { return uint64(number("/proc/net/dev", "lo:")) }

// field returns what follows label in a file of /proc, up to the end of the line.
func field(path, label string) string {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimLeft(line, " \t:")
}

func number(path, label string) float64 {
	first, _, _ := strings.Cut(field(path, label), " ")
	value, err := strconv.ParseFloat(first, 64)
	if err != nil {
		panic(fmt.Sprintf("no %q in %s; these benchmarks need Linux", label, path))
	}
	return value
}

// memoryMiB returns a process's resident memory: VmRSS now, or VmHWM at its peak.
func memoryMiB(pid int, label string) float64 {
	return number(fmt.Sprintf("/proc/%d/status", pid), label) / 1024
}

// cpuTime returns how long a process's present threads have run.
func cpuTime(pid int) (total time.Duration) {
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, task := range tasks {
		total += time.Duration(number(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, task.Name()), ""))
	}
	return total
}
