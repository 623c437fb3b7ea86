package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Table is one of a file's [[name]] tables.
type Table map[string]any

// tablesOf returns the tables that a key's value is, or false if it is something else.
func tablesOf(value any) (tables []Table, ok bool) {
	items, ok := value.([]any) // as in name = [{key = 1}]
	if listed, isTables := value.([]map[string]any); isTables {
		ok = true
		for _, table := range listed {
			items = append(items, table)
		}
	}
	for _, item := range items {
		table, isTable := item.(map[string]any)
		if !isTable {
			return nil, false
		}
		tables = append(tables, table)
	}
	return tables, ok
}

// Text returns the value of a key, or "" if that is no text.
func (t Table) Text(name string) string {
	for key, value := range t {
		if text, ok := value.(string); ok && flagName(key) == name {
			return text
		}
	}
	return ""
}

// Fill sets the flags that the table's keys name.
func (t Table) Fill(flags *pflag.FlagSet) error {
	spelt := map[*pflag.Flag]string{}
	for _, key := range slices.Sorted(maps.Keys(t)) {
		flag := settable(flags, key)
		switch {
		case flag == nil && Nearest(flags, key) != "":
			return fmt.Errorf("there is no key %.80q; did you mean %s?", key, Nearest(flags, key))
		case flag == nil:
			var names []string
			flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
			return fmt.Errorf("there is no key %.80q; the keys are %s, and the node's own go above the first table", key, strings.Join(names, ", "))
		case spelt[flag] != "":
			return fmt.Errorf("%.80q and %.80q are the same key; keep one", spelt[flag], key)
		}
		spelt[flag] = key
		texts, err := textsOf(flag, t[key])
		if err == nil {
			err = set(flag, texts)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
