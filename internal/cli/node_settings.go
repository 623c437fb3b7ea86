package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/logging"
	"github.com/hearsay/hearsay/internal/settings"
)

// loadSettings fills in the flags that were left out, from the environment and then the config file.
func (f *nodeFlags) loadSettings(e *env, cmd *cobra.Command) error {
	flags := cmd.Flags()
	// Every command takes an empty HEARSAY_DIR as unset.
	unknown, err := settings.FromEnvironment(flags, slices.DeleteFunc(os.Environ(), func(entry string) bool { return entry == dirVariable+"=" }))
	if len(unknown) > 0 {
		e.warnf("ignoring %q, since a node has no such settings", unknown)
	}
	if err == nil && flags.Changed("config") {
		err = settings.FromFile(flags, f.config, "dir", "secret-file", "tls-cert", "tls-key")
	}
	if level := flags.Lookup("log-level"); err == nil && level.Changed {
		err = logging.SetLevel(level.Value.String())
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}
