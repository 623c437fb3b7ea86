package datadir

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/hearsay/hearsay/engine"
)

// holdVariable makes the test binary act as a node on the directory it names.
const holdVariable = "DATADIR_TEST_HOLD"

func TestMain(m *testing.M) {
	path := os.Getenv(holdVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	d, err := Open(path)
	if err == nil {
		_, err = d.ListenSocket()
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(d)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

func wantMode(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != mode {
		t.Errorf("%s has mode %o, want %o", path, info.Mode().Perm(), mode)
	}
}

func dirWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func snapshot(t *testing.T, dir string) (all string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			data, _ := os.ReadFile(path)
			all += fmt.Sprintln(path, info.Mode(), info.ModTime(), string(data))
		}
		return err
	}))
	return all
}

func TestNewDirectoryIsPrivate(t *testing.T) {
	d := open(t, filepath.Join(t.TempDir(), "a", "b"))
	for _, path := range []string{d.Path(), d.LogPath(), d.Path() + "/keys", d.Path() + "/run"} {
		wantMode(t, path, 0o700)
	}
	if text, _ := os.ReadFile(d.Path() + "/FORMAT"); string(text) != "hearsay-format 2\n" {
		t.Errorf("FORMAT holds %q", text)
	}
}

func TestSecondOpenIsRefusedUnderAnySpelling(t *testing.T) {
	parent := t.TempDir()
	d := open(t, parent+"/data")
	t.Chdir(parent)
	spellings := []string{d.Path(), "data", "./data/", "data/../data"}
	if os.Symlink(d.Path(), "link") == nil {
		spellings = append(spellings, "link")
	}
	for _, path := range spellings {
		if _, err := Open(path); !errors.Is(err, ErrLocked) {
			t.Errorf("Open(%q) = %v", path, err)
		}
	}
	must(t, d.Close())
	if _, _, err := d.Key("node"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Key after Close = %v", err)
	}
	open(t, "data")
}

func TestOneOfManyFirstOpensWins(t *testing.T) {
	path := t.TempDir() + "/a/b"
	won := make(chan *Dir, 8)
	var wg sync.WaitGroup
	for range cap(won) {
		wg.Go(func() {
			if d, err := Open(path); err == nil {
				won <- d
			} else if !errors.Is(err, ErrLocked) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if len(won) != 1 {
		t.Fatalf("%d opens succeeded", len(won))
	}
	must(t, (<-won).Close())
}

func TestKilledNodeLeavesNothingInTheWay(t *testing.T) {
	path := t.TempDir()
	node := exec.CommandContext(t.Context(), os.Args[0])
	node.Env = append(os.Environ(), holdVariable+"="+path)
	_, err := node.StdinPipe()
	must(t, err)
	out, err := node.StdoutPipe()
	must(t, err)
	must(t, node.Start())
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the other process says %q", line)
	}
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Fatalf("Open = %v", err)
	}
	must(t, node.Process.Kill())
	_ = node.Wait()
	if _, err := DialSocket(t.Context(), path); !errors.Is(err, ErrNoNode) {
		t.Fatalf("dialling a stale socket = %v", err)
	}
	exchange(t, open(t, path))
}

func TestRefusedDirectoryIsUntouched(t *testing.T) {
	for _, c := range []struct {
		name, text, want string
	}{
		{"FORMAT", "hearsay-format 3\nmore\n", "upgrade Hearsay"},
		{"FORMAT", "hearsay-format 99999999999999999999999", "upgrade Hearsay"},
		{"FORMAT", "hearsay-format -1", "damaged"},
		{"FORMAT", "", "damaged"},
		{"FORMAT", "1", "not Hearsay's"},
		{".bashrc", "", `it holds ".bashrc"`},
	} {
		dir := dirWith(t, map[string]string{c.name: c.text})
		before := snapshot(t, dir)
		_, err := Open(dir)
		wantError(t, err, c.want)
		if errors.Is(err, engine.ErrNewerFormat) != (c.want == "upgrade Hearsay") {
			t.Errorf("%q: %v", c.text, err)
		}
		if snapshot(t, dir) != before {
			t.Errorf("%q: the directory changed", c.text)
		}
	}
	_, err := Open(dirWith(t, map[string]string{"file": ""}) + "/file")
	wantError(t, err, "is a file")
	_, err = Open("")
	wantError(t, err, "empty")
}

func TestAcceptedDirectories(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"clutter":              {"lost+found": "", ".DS_Store": "", "config.toml": "", "Hearsay.yaml": ""},
		"crash after the lock": {"LOCK": ""},
		"crash in FORMAT":      {"LOCK": "", "FORMAT.tmp": "hears"},
		"crash after FORMAT":   {"LOCK": "", "FORMAT": "hearsay-format 1\n"},
		"edited FORMAT":        {"FORMAT": "\ufeff\r\nHearsay-Format  1\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, dirWith(t, files))
			_, _, err := d.Key("node")
			must(t, err)
			must(t, d.Close())
			open(t, d.Path())
		})
	}
}

func TestPrivateFiles(t *testing.T) {
	d := open(t, t.TempDir())
	if _, err := d.ReadFile("token"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing file gives %v", err)
	}
	must(t, os.WriteFile(d.Path()+"/token.tmp", []byte("left by a crash"), 0o644))
	must(t, d.WriteFile("token", []byte("a longer one")))
	must(t, d.WriteFile("token", []byte("Two\r\n")))
	wantMode(t, d.Path()+"/token", 0o600)
	wantError(t, d.WriteFile("token", make([]byte, maxFileBytes+1)), "limit")
	if got, err := d.ReadFile("token"); err != nil || string(got) != "Two\r\n" {
		t.Fatalf("read %q, %v", got, err)
	}
	for _, name := range []string{"", "..", "../x", "a/b", `a\b`, "FORMAT", "format", "lock.", "log", "token.tmp"} {
		if d.WriteFile(name, nil) == nil {
			t.Errorf("wrote %q", name)
		}
	}
}

func TestDefault(t *testing.T) {
	root := t.TempDir()
	for _, c := range []struct{ system, xdg, want string }{
		{"linux", "", "/home/.local/share/hearsay"},
		{"linux", "relative", "/home/.local/share/hearsay"},
		{"linux", root + "/xdg", "/xdg/hearsay"},
		{"darwin", "", "/home/Library/Application Support/hearsay"},
		{"windows", "", "/local/hearsay"},
	} {
		env := map[string]string{"HOME": root + "/home", "LocalAppData": root + "/local", "XDG_DATA_HOME": c.xdg}
		if got, err := defaultFor(c.system, func(k string) string { return env[k] }); err != nil || got != filepath.Join(root, c.want) {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
	_, err := defaultFor("linux", func(string) string { return "" })
	wantError(t, err, "HOME is not set")
}
