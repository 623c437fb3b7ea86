package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/text/units"
)

// checkTopic refuses a bad topic before any input is read or any node is asked.
func checkTopic(text string) error {
	_, _, err := private.ParseTopic(text)
	return err
}

// payloadOf returns the argument of that name, which is the only one in args, or else the --file, if either is given.
func (e *env) payloadOf(cmd *cobra.Command, args []string, name, file string) (data []byte, given bool, err error) {
	switch hasFile := cmd.Flags().Changed("file"); {
	case hasFile && len(args) > 0:
		return nil, false, usagef("both %s and --file are given; leave out one", name)
	case hasFile:
		data, err = e.readPayload(file)
		return data, true, err
	case len(args) > 0:
		return []byte(args[0]), true, nil
	}
	return nil, false, nil
}

// wholePayload is payloadOf, or else all of standard input.
func (e *env) wholePayload(cmd *cobra.Command, args []string, name, file string) ([]byte, error) {
	data, given, err := e.payloadOf(cmd, args, name, file)
	if err != nil || given {
		return data, err
	}
	if isTerminal(e.stdin) {
		e.sayf("type the %s, and end with Ctrl-D", strings.ToLower(name))
	}
	return e.readPayload("-")
}

// readPayload reads a whole file, or standard input for "-", as one event.
func (e *env) readPayload(path string) ([]byte, error) {
	file, err := e.open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, hearsay.MaxPayload+1))
	if err != nil || len(data) <= hearsay.MaxPayload {
		return data, err
	}
	size := "over 1 MiB"
	if info, err := file.Stat(); err == nil && info.Size() > hearsay.MaxPayload {
		size = units.Count(info.Size(), "byte")
	}
	return nil, fmt.Errorf("%q is %s and an event holds at most 1 MiB (%d bytes); split it; nothing was published", file.Name(), size, hearsay.MaxPayload)
}
