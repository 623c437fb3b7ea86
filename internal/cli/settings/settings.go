// Package settings fills in a command's flags from the environment and from a
// TOML file. A flag wins over a variable, and a variable over the file. A list is
// taken whole from the first of them that has it.
//
// Both go through the flags' own parsers, so every flag has a key and a variable,
// and means the same however it is given.
package settings

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"github.com/xrash/smetrics"
)

// Prefix starts the name of every variable.
const Prefix = "HEARSAY_"

// settable returns the flag that a key or a variable's suffix names, or nil.
func settable(flags *pflag.FlagSet, key string) *pflag.Flag {
	if name := flagName(key); name != "help" {
		return flags.Lookup(name)
	}
	return nil
}

func flagName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func isList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

// set gives values to a flag that has none yet.
func set(flag *pflag.Flag, values []string) error {
	if flag.Changed {
		return nil
	}
	for _, value := range values {
		if flag.Value.Type() == "bool" {
			switch strings.ToLower(value) {
			case "true", "yes", "on", "1":
				value = "true"
			case "false", "no", "off", "0":
				value = "false"
			default:
				return fmt.Errorf("%.80q is neither true nor false", value)
			}
		}
		if err := flag.Value.Set(value); err != nil && strings.HasPrefix(err.Error(), `"`) {
			return err // it starts with the value
		} else if err != nil {
			return fmt.Errorf("%.80q: %w", value, err)
		}
	}
	flag.Changed = true
	return nil
}

// Nearest returns the flag's name that key is a slip for, or "".
func Nearest(flags *pflag.FlagSet, key string) (name string) {
	key = flagName(key)
	best := 2 + min(len(key)/6, 1) // a short name is near to too much
	flags.VisitAll(func(flag *pflag.Flag) {
		if len(key) < len(flag.Name)+best && flag.Name != "help" {
			if d := smetrics.WagnerFischer(key, flag.Name, 1, 1, 1); d < best { // Levenshtein's distance
				name, best = flag.Name, d
			}
		}
	})
	return name
}
