package hearsay_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/hearsay/hearsay"

// layers lists packages from the bottom up. None may depend on one in its own
// layer or above, however indirectly.
var layers = [][]string{{"identity"}, {"messages"}, {"engine"}, {"router", "pubsub"}, {"."}, {"testnet"}, {"cmd/hearsay"}}

// confined lists the only directories that may import a library.
var confined = map[string][]string{
	"github.com/libp2p/":            {"internal/transport"},
	"github.com/cockroachdb/pebble": {"internal/storage/store", "internal/storage/store/storetest"},
}

// harmless have no part in networking: one routes libp2p's logs, and one names the type that the option Host takes.
var harmless = []string{"github.com/libp2p/go-libp2p/gologshim", "github.com/libp2p/go-libp2p/core/host"}

// imports returns what each directory of this module imports outside its tests.
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	check(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." {
			if modules, _ := filepath.Glob(filepath.Join(name, "go.mod")); len(modules) > 0 || entry.Name()[0] == '.' || entry.Name() == "node_modules" {
				return filepath.SkipDir
			}
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := path.Dir(filepath.ToSlash(name))
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if own, ok := strings.CutPrefix(imported, module); ok {
				imported = path.Clean("." + own)
			}
			all[dir] = append(all[dir], imported)
		}
		return nil
	}))
	return all
}

func TestImportsPointOneWay(t *testing.T) {
	all := imports(t)
	if !slices.Contains(all["."], "router") {
		t.Fatalf("the imports were misread: the root has %q", all["."])
	}
	for level, layer := range layers {
		banned := slices.Concat(layers[level:]...)
		for _, pkg := range layer {
			for reached, i := []string{pkg}, 0; i < len(reached); i++ {
				for _, imported := range all[reached[i]] {
					if slices.Contains(reached, imported) {
						continue
					}
					if reached = append(reached, imported); slices.Contains(banned, imported) {
						t.Errorf("%s depends on %s, which %s imports", pkg, imported, reached[i])
					}
				}
			}
		}
	}
	for dir, list := range all {
		for _, imported := range list {
			for library, allowed := range confined {
				if strings.HasPrefix(imported, library) && !slices.Contains(harmless, imported) && !slices.Contains(allowed, dir) {
					t.Errorf("%s imports %s, which is for %s alone", dir, imported, allowed[0])
				}
			}
		}
	}
}
