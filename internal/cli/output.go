package cli

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/term"
)

// errReaderGone means that standard output was a pipe whose reader has had enough,
// as with `| head`. Unless a command says otherwise, that is a quiet success.
var errReaderGone = errors.New("standard output was closed")

// output is standard output or standard error. Write alters nothing.
type output struct {
	file     *os.File
	terminal bool
}

func newOutput(file *os.File) *output { return &output{file, isTerminal(file)} }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (o *output) Write(p []byte) (int, error) {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	n, err := o.file.Write(p)
	if errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)) {
		err = errReaderGone
	}
	return n, err
}

// text returns what is safe to write to o.
func (o *output) text(s string) string {
	if !o.terminal {
		return s
	}
	return string(appendEscaped(nil, []byte(s), false))
}
