package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// workerFault is a failure that is not the job's, and that every other job would meet too.
type workerFault struct{ error }

func (f workerFault) Unwrap() error { return f.error }

// checkCommand finds what it can before any job is taken. With env in it, a #! line that ends in CRLF would start, and only then fail.
func checkCommand(name string) error {
	path, err := exec.LookPath(name)
	if err != nil {
		return fmt.Errorf("cannot run the command: %w", err)
	}
	if bytes.HasSuffix(interpreterLine(path), []byte("\r")) {
		return fmt.Errorf("cannot run %s: its #! line ends in CRLF; save it with Unix line endings", path)
	}
	return nil
}

// interpreterLine returns a file's #! line, or nil.
func interpreterLine(path string) []byte {
	file, err := os.Open(path) //nolint:gosec // the user named it
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 512))
	if line, _, _ := bytes.Cut(head, []byte("\n")); bytes.HasPrefix(line, []byte("#!")) {
		return line
	}
	return nil
}

// cannotStart explains the system's error, which blames a script for what is wrong with its interpreter.
func cannotStart(path string, err error) error {
	switch line := interpreterLine(path); {
	case errors.Is(err, syscall.ENOEXEC):
		err = errors.New("it is no program for this system, and has no #! line that names one; start a script with a line such as #!/bin/sh")
	case errors.Is(err, fs.ErrNotExist) && line != nil:
		err = fmt.Errorf("the interpreter in its line %q does not exist; install it, or correct the line", line)
	}
	return workerFault{fmt.Errorf("cannot run %s: %w (no job was charged an attempt)", path, err)}
}
