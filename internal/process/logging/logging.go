// Package logging sends Hearsay's logs, and libp2p's, through go-log.
//
// go-log keeps one output and one level per subsystem for the whole process, and
// reads GOLOG_LOG_LEVEL, GOLOG_LOG_FMT and GOLOG_FILE. Whatever a peer sent, a
// record stays one line with no terminal control in it.
package logging

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
)

const root = "hearsay"

// ours remembers the last SetLevel for subsystems that first log after it.
// It is process-wide because go-log's levels are.
var ours = struct {
	sync.Mutex
	level      string
	subsystems map[string]bool
}{subsystems: map[string]bool{}}

// libp2p's loggers bind to a handler on first use, so this cannot wait for a call.
func init() { gologshim.SetDefaultHandler(quietShutdown{handler()}) }

func handler() slog.Handler { return textOnly{golog.SlogHandler()} }

// Logger returns the logger of one part of Hearsay. Both "router" and
// "hearsay/router" name the subsystem hearsay/router; "" names hearsay.
func Logger(subsystem string) *slog.Logger {
	if !strings.HasPrefix(subsystem, root) {
		subsystem = strings.TrimSuffix(root+"/"+subsystem, "/")
	}
	ours.Lock()
	defer ours.Unlock()
	if !ours.subsystems[subsystem] && ours.level != "" {
		_ = golog.SetLogLevel(subsystem, ours.level) // SetLevel checked it
	}
	ours.subsystems[subsystem] = true
	return Library(subsystem)
}

// Library returns a logger to hand to a library, under the library's own
// subsystem name. SetLevel leaves it alone.
func Library(subsystem string) *slog.Logger {
	return slog.New(handler()).With("logger", subsystem)
}

// SetLevel sets every Hearsay subsystem, present and future, to debug, info, warn or error.
func SetLevel(level string) error {
	clean, err := ParseLevel(level)
	if err != nil {
		return err
	}
	return setLevel(clean)
}

// ResetLevel undoes SetLevel, so that GOLOG_LOG_LEVEL applies again.
func ResetLevel() error { return setLevel("") }

func setLevel(level string) error {
	ours.Lock()
	defer ours.Unlock()
	ours.level = level
	config := golog.GetConfig()
	for subsystem := range ours.subsystems {
		usual, named := config.SubsystemLevels[subsystem]
		if !named {
			usual = config.Level
		}
		if err := golog.SetLogLevel(subsystem, cmp.Or(level, usual.String())); err != nil {
			return err
		}
	}
	return nil
}

// ParseLevel returns the usual spelling of a level that SetLevel would take.
func ParseLevel(level string) (string, error) {
	switch clean := strings.ToLower(strings.TrimSpace(level)); clean {
	case "debug", "info", "warn", "error":
		return clean, nil
	case "warning":
		return "warn", nil
	}
	return "", fmt.Errorf("unknown log level %.40q: use debug, info, warn or error", level)
}
