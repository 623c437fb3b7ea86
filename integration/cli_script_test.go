package integration

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestCLIScripts runs testdata/script, in which HEARSAY_DIR is $WORK/a.
func TestCLIScripts(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(binaryPath(t))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", dir+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("HEARSAY_DIR", filepath.Join(env.WorkDir, "a"))
			env.Vars = append(env.Vars, raceSettings)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits, "until": scriptUntil, "capture": scriptCapture},
	})
}

// scriptExits is "exits STATUS PROGRAM ARG...". A program that fails must keep standard output empty.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] || ts.ReadFile("stdout") != "" {
		ts.Fatalf("got %v, want exit status %s with nothing on standard output", err, args[0])
	}
}

// scriptUntil is "until REGEXP PROGRAM ARG...". It runs the program until its output matches.
func scriptUntil(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(patience); ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("no output has matched %s", want)
		}
	}
}

// scriptCapture is "capture NAME REGEXP". It sets a variable to the first group of a match in standard output.
func scriptCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("standard output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
