package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// page is a generated block of performance.md.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// measures adds the targets' figures without their limits, which are the developers' business.
func (p *page) measures(heading string, targets []target) {
	p.line("\n| %s | Measured |\n|---|--:|", heading)
	for _, t := range targets {
		p.line("| %s | %s |", t.what, t.measured())
	}
}

// round gives three significant digits, in groups.
func round(value float64) string {
	_, _ = fmt.Sscan(fmt.Sprintf("%.3g", value), &value)
	text := fmt.Sprintf("%.0f", value)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// hardware names what the figures were measured on.
func hardware() string {
	return fmt.Sprintf("%d cores (%s), with %s", runtime.NumCPU(), field("/proc/cpuinfo", "model name"), runtime.Version())
}

// write prints the page, and puts it between the two marks in performance.md that name its writer.
func (p *page) write(docs, writer string) error {
	fmt.Print(p.String())
	beginMark, endMark := "<!-- begin: written by "+writer+" -->\n", "<!-- end: written by "+writer+" -->\n"
	path := filepath.Join(docs, "performance.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, begun := strings.Cut(strings.ReplaceAll(string(old), "\r\n", "\n"), beginMark)
	_, after, ended := strings.Cut(rest, endMark)
	if !begun || !ended {
		return fmt.Errorf("%s lacks the lines %q and %q", path, beginMark, endMark)
	}
	return os.WriteFile(path, []byte(before+beginMark+p.String()+endMark+after), 0o600)
}
