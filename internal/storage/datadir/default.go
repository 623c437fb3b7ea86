package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Default returns the user's usual place for a data directory, without creating it:
// ~/Library/Application Support/hearsay on macOS, %LocalAppData%\hearsay on
// Windows, and elsewhere $XDG_DATA_HOME/hearsay or ~/.local/share/hearsay.
func Default() (string, error) { return defaultFor(runtime.GOOS, os.Getenv) }

func defaultFor(system string, getenv func(string) string) (string, error) {
	variable, below := "HOME", ".local/share"
	switch {
	case system == "windows":
		variable, below = "LocalAppData", ""
	case system == "darwin":
		below = "Library/Application Support"
	case filepath.IsAbs(getenv("XDG_DATA_HOME")): // its specification says to ignore a relative one
		variable, below = "XDG_DATA_HOME", ""
	}
	if getenv(variable) == "" {
		return "", fmt.Errorf("there is no default data directory, because %s is not set; name one with --dir or HEARSAY_DIR", variable)
	}
	return filepath.Join(getenv(variable), below, "hearsay"), nil
}
