package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hearsay/hearsay/engine"
)

const (
	formatName = "FORMAT"
	// Every version starts FORMAT with this word and its number.
	formatWord    = "hearsay-format"
	formatVersion = 2
)

func formatText() []byte { return fmt.Appendf(nil, "%s %d\n", formatWord, formatVersion) }

// inspect changes nothing. It returns the format of dir, which is 0 if that counts as empty.
func inspect(dir string) (version uint64, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, unusable(dir, err)
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == formatName }) {
		return readFormat(dir)
	}
	for _, entry := range entries {
		if !harmless(entry.Name()) {
			return 0, fmt.Errorf("%q is not a Hearsay data directory: it holds %q and no %s file; name a new or empty directory with --dir, such as %q",
				dir, entry.Name(), formatName, filepath.Join(dir, "hearsay"))
		}
	}
	return 0, nil
}

// harmless reports whether a directory that holds name still counts as empty.
func harmless(name string) bool {
	if name == lockName || name == formatName+tempSuffix { // left by a crash in the first Open
		return true
	}
	name = strings.ToLower(name)
	return slices.Contains([]string{"lost+found", ".ds_store", "desktop.ini", "thumbs.db"}, name) ||
		strings.HasPrefix(name, "config.") || strings.HasPrefix(name, "hearsay.")
}

func readFormat(dir string) (version uint64, err error) {
	raw, err := readSmall(filepath.Join(dir, formatName))
	if err != nil {
		return 0, err
	}
	if w := words(raw); len(w) >= 2 && w[0] == formatWord {
		version, _ = strconv.ParseUint(w[1], 10, 64) // 0 if it is no number
	}
	switch {
	case version == 0:
		return 0, fmt.Errorf("the %s file in %q is damaged or is not Hearsay's; restore it from a backup, or name another directory with --dir", formatName, dir)
	case version > formatVersion:
		return 0, fmt.Errorf("%w: %q has format %d and this program reads format %d; upgrade Hearsay, or name another directory with --dir", engine.ErrNewerFormat, dir, version, formatVersion)
	}
	return version, nil
}
