package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/pflag"

	"github.com/hearsay/hearsay/internal/text/textfile"
)

const (
	maxFileBytes = 1 << 20
	// TablesKey is the one key of a file that is no flag. It names a list of tables.
	TablesKey = "topics"
)

// tableOnlyKeys are the keys of a table that the top of a file does not have.
var tableOnlyKeys = []string{"match", "copies"}

// FromFile sets flags from a TOML file whose keys are their names. The values of
// the flags named in paths are relative to the file's directory. It returns the tables under TablesKey.
func FromFile(flags *pflag.FlagSet, path string, paths ...string) (tables []Table, err error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	var values map[string]any
	meta, err := toml.Decode(text, &values)
	if bad, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf(`%s, line %d: %s; the file is TOML, with lines such as retain-age = "30d"`, path, bad.Position.Line, bad.Message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	spelt := map[*pflag.Flag]string{}
	tablesKey := ""
	for _, parts := range meta.Keys() {
		key := parts[0]
		list, listed := tablesOf(values[key])
		switch {
		case key == tablesKey && key != "":
			continue
		case flagName(key) != TablesKey:
		case !listed:
			return nil, fmt.Errorf("%s: %.80q is a list of tables; start each with a line [[%s]]", path, key, TablesKey)
		case tablesKey != "": // their order would be lost
			return nil, fmt.Errorf("%s: %.80q and %.80q are the same key; spell them alike", path, tablesKey, key)
		default:
			tables, tablesKey = list, key
			continue
		}
		flag := settable(flags, key)
		_, table := values[key].(map[string]any)
		switch {
		case table || len(list) > 0:
			return nil, fmt.Errorf("%s: %.80q starts a table, and the file has only [[%s]]; put each key at the top, named as its flag is", path, key, TablesKey)
		case flag == nil && slices.Contains(tableOnlyKeys, flagName(key)):
			return nil, fmt.Errorf(`%s: %.80q belongs in a rule for topics; put it at the end of the file, under a line [[%s]] with a match such as ">"`, path, key, TablesKey)
		case flag == nil && Nearest(flags, key) != "":
			return nil, fmt.Errorf("%s: there is no key %.80q; did you mean %s?", path, key, Nearest(flags, key))
		case flag == nil || flag.Name == "config":
			return nil, fmt.Errorf("%s: there is no key %.80q; the keys are the flags of `hearsay node --help`, apart from config", path, key)
		case spelt[flag] != "":
			return nil, fmt.Errorf("%s: %.80q and %.80q are the same key; keep one", path, spelt[flag], key)
		}
		spelt[flag] = key
		texts, err := textsOf(flag, values[key])
		for i, text := range texts {
			if slices.Contains(paths, flag.Name) && !filepath.IsAbs(text) {
				if strings.HasPrefix(text, "~") {
					return nil, fmt.Errorf("%s: %s is %.80q, and only a shell expands ~; write the path in full", path, key, text)
				}
				texts[i] = filepath.Join(filepath.Dir(path), text)
			}
		}
		if err == nil {
			err = set(flag, texts)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, key, err)
		}
	}
	return tables, nil
}

func read(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // it is the user's own choice
	if err != nil {
		return "", fmt.Errorf("cannot read the config file: %w", err)
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the config file: %w", err)
	} else if len(raw) > maxFileBytes {
		return "", fmt.Errorf("%s is over 1 MiB, so it is no config file; check the path", path)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	return text, nil
}

// textsOf returns a value as it would be written on the command line.
func textsOf(flag *pflag.Flag, value any) (texts []string, err error) {
	items, listed := value.([]any)
	if !listed {
		items = []any{value}
	} else if !isList(flag) {
		return nil, errors.New("it takes one value; leave out the brackets")
	}
	for _, item := range items {
		var text string
		switch item := item.(type) {
		case string:
			text = strings.TrimSpace(item)
		case bool:
			text = strconv.FormatBool(item)
			if flag.Value.Type() != "bool" {
				return nil, errors.New("it is no switch; give it a value in quotes, or leave it out")
			}
		case int64:
			text = strconv.FormatInt(item, 10)
		default:
			return nil, errors.New("write text in quotes, a whole number, true or false")
		}
		if text == "" {
			return nil, errors.New("it is empty; give it a value, or leave it out")
		}
		texts = append(texts, text)
	}
	return texts, nil
}
