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

// layers lists folders from the bottom up. A package belongs to the longest folder that holds it,
// and imports only from that folder and from lower layers. docs/architecture.md draws the same.
var layers = [][]string{
	{"internal/format", "internal/process", "internal/text"},
	{"identity", "internal/tools/proxy"},
	{"internal/format/record"},
	{"messages"},
	{"engine", "internal/access", "internal/text/lines"},
	{"internal/format/wire", "internal/process/limits"},
	{"internal/format/value", "internal/format/retry", "internal/format/pattern", "internal/format/work"},
	{"internal/protocol", "internal/local", "internal/storage"},
	{"internal/runner", "internal/transport", "router", "internal/protocol/parttest"},
	{"pubsub", "internal/access/owner", "internal/access/token", "internal/gateway/bridge"},
	{"internal/node"},
	{"."},
	{"testnet", "internal/gateway", "internal/tools/bench"},
	{"internal/gateway/web"},
	{"internal/cli"},
	{"cmd", "examples", "internal/promise", "internal/tools"},
}

// impure are the standard packages that the state machine does without, since it has no I/O, goroutines or signatures.
var impure = []string{"context", "crypto/ed25519", "crypto/rand", "net", "os", "sync", "sync/atomic"}

// confined lists the only directories that may import a library.
var confined = map[string][]string{
	"github.com/libp2p/":              {"internal/transport"},
	module + "/internal/gateway/mqtt": {"internal/cli", "internal/gateway/mqtt", "internal/gateway/mqtt/names"}, // so that no program that embeds a node links it
	"runtime/debug":                   {"internal/cli"},                                                         // the library leaves the runtime's settings to the program
	"github.com/cockroachdb/pebble":   {"internal/storage/store", "internal/storage/store/storetest"},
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
			all[dir] = append(all[dir], imported)
		}
		return nil
	}))
	return all
}

// layerOf returns the folder in layers that a package belongs to, and its level.
func layerOf(t *testing.T, dir string) (folder string, level int) {
	for folder = dir; folder != "." || dir == "."; folder = path.Dir(folder) {
		level = slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folder) })
		if level >= 0 {
			return folder, level
		}
	}
	t.Fatalf("%s is in no layer; add it to one", dir)
	return "", 0
}

func TestImportsPointOneWay(t *testing.T) {
	all := imports(t)
	if !slices.Contains(all["."], module+"/router") {
		t.Fatalf("the imports were misread: the root has %q", all["."])
	}
	for dir, list := range all {
		folder, level := layerOf(t, dir)
		for _, imported := range list {
			if own, ok := strings.CutPrefix(imported, module); ok {
				if other, otherLevel := layerOf(t, path.Clean("."+own)); other != folder && otherLevel >= level {
					t.Errorf("%s imports %s, but %s is not below %s", dir, imported, other, folder)
				}
			}
			if folder == "internal/protocol" && slices.Contains(impure, imported) {
				t.Errorf("%s imports %s; ask for a job, and leave that to package runner", dir, imported)
			}
			for library, allowed := range confined {
				if strings.HasPrefix(imported, library) && !slices.Contains(harmless, imported) && !slices.Contains(allowed, dir) {
					t.Errorf("%s imports %s, which is for %s alone", dir, imported, allowed[0])
				}
			}
		}
	}
}
