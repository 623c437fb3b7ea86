package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// readmeSection is the fenced blocks under one heading.
type readmeSection struct {
	// commands are the lines of its sh blocks, and program is its go block.
	commands []string
	program  string
}

// needsGo reports whether the section is left to the install tests.
func (s readmeSection) needsGo() bool {
	return slices.ContainsFunc(s.commands, func(line string) bool { return strings.HasPrefix(line, "go ") })
}

// readReadme fails on any block that no test would run. One marked text is not code.
func readReadme(t *testing.T) []readmeSection {
	text, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := []readmeSection{{}}
	for _, part := range splitMarkdown(string(text)) {
		s := &sections[len(sections)-1]
		switch {
		case !part.fenced && strings.HasPrefix(part.text, "#"):
			sections = append(sections, readmeSection{})
		case !part.fenced || part.language == "text":
		case part.language == "sh":
			for line := range strings.Lines(strings.ReplaceAll(part.text, "\\\n", "")) {
				if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
					s.commands = append(s.commands, line)
				}
			}
		case part.language == "go" && s.program == "":
			s.program = part.text
		default:
			t.Fatalf("no test runs this block of the README; a section may have sh blocks, text blocks and one go block:\n%s", part.text)
		}
	}
	return sections
}

var (
	// readmeServer is a command that has a terminal to itself until it is stopped.
	readmeServer = regexp.MustCompile(`^(go run \./cmd/)?hearsay (node|testnet)\b`)
	// readmePrints is a comment that gives a command's whole output.
	readmePrints = regexp.MustCompile(`# prints: (.*)`)
)

// readmeUser types commands as a reader does.
type readmeUser struct {
	t   *testing.T
	dir string
	env []string
}

func (u readmeUser) start(line string) *process {
	cmd := exec.CommandContext(u.t.Context(), "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Env = u.dir, u.env
	return startJob(u.t, cmd)
}

// follow runs a section's commands in order, and returns what the last one printed.
func (u readmeUser) follow(s readmeSection) (output string) {
	for _, line := range s.commands {
		u.t.Log(line)
		switch command, _, _ := strings.Cut(line, " #"); {
		case strings.TrimSpace(command) == "go test ./...":
			// This is one of those tests, so it leaves the command to CI.
			if ci, _ := os.ReadFile("../.ci/run"); !strings.Contains(string(ci), "\ngo test ./...\n") {
				u.t.Errorf(".ci/run does not run %q", line)
			}
		case readmeServer.MatchString(line):
			server := u.start(line)
			server.await(server.stderr, "ready\n")
		default:
			output = u.start(line).wait(0)
			if prints := readmePrints.FindStringSubmatch(line); prints != nil {
				sameLines(u.t, output, prints[1]+"\n")
			}
		}
	}
	return output
}

// newHome returns an environment in which no command finds the real user's node or settings.
func newHome(t *testing.T, bin string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "HEARSAY_") })
	return append(env, "HEARSAY_DIR="+filepath.Join(t.TempDir(), "data"), "TMPDIR="+t.TempDir(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestReadmeCommands(t *testing.T) {
	needTools(t, "bash", "seq", "grep")
	var printed string
	for _, s := range readReadme(t) {
		if !s.needsGo() {
			printed += readmeUser{t, t.TempDir(), newHome(t, filepath.Dir(binaryPath(t)))}.follow(s)
		}
	}
	if !strings.Contains(printed, "hello\n"+readmeUser{t: t}.start("seq 100000").wait(0)) {
		t.Errorf("the second node did not print every event: %.200q", printed)
	}
}

// The install tests run the same programs in a module of their own.
func TestReadmePrograms(t *testing.T) {
	sections := slices.DeleteFunc(readReadme(t), func(s readmeSection) bool { return s.program == "" })
	if len(sections) == 0 {
		t.Fatal("the README has no Go program")
	}
	for _, s := range sections {
		prints := readmePrints.FindStringSubmatch(strings.Join(s.commands, "\n"))
		if prints == nil {
			t.Fatalf("no command says what this program \"# prints: \"\n%s", s.program)
		}
		dir := t.TempDir()
		source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
		if err := os.WriteFile(source, []byte(s.program), 0o600); err != nil {
			t.Fatal(err)
		}
		if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, source).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		run := exec.CommandContext(t.Context(), program)
		run.Dir = dir
		sameLines(t, startProcess(t, run).wait(0), prints[1]+"\n")
	}
}
