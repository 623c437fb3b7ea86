package datadir

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// exchange opens d's socket and passes a word over it.
func exchange(t *testing.T, d *Dir) net.Listener {
	t.Helper()
	l, err := d.ListenSocket()
	must(t, err)
	client, err := DialSocket(t.Context(), d.Path())
	must(t, err)
	server, err := l.Accept()
	must(t, err)
	_, err = io.WriteString(client, "hello")
	must(t, errors.Join(err, client.Close()))
	if got, err := io.ReadAll(server); err != nil || string(got) != "hello" {
		t.Fatalf("read %q, %v", got, err)
	}
	must(t, server.Close())
	return l
}

func TestSocket(t *testing.T) {
	for _, name := range []string{"short", strings.Repeat("long", 50)} {
		path := filepath.Join(t.TempDir(), name)
		wantNoNode := func() {
			t.Helper()
			if _, err := DialSocket(t.Context(), path); !errors.Is(err, ErrNoNode) {
				t.Fatalf("DialSocket = %v", err)
			}
		}
		wantNoNode()
		d := open(t, path)
		wantNoNode()
		must(t, os.Chmod(path+"/run", 0o755))
		l := exchange(t, d)
		wantMode(t, path+"/run", 0o700)
		wantMode(t, l.Addr().String(), 0o600)
		_, err := d.ListenSocket()
		wantError(t, err, "already open")
		must(t, d.Close())
		wantNoNode()

		exchange(t, open(t, path))
		must(t, l.Close())
		wantMode(t, l.Addr().String(), 0o600) // the next node's socket is still there
	}
}

func TestLongPathWithoutProc(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	must(t, os.Mkdir(dir, 0o700))
	var used string
	must(t, withLink(dir, func(address string) error {
		used = address
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		must(t, err)
		l.SetUnlinkOnClose(false)
		return l.Close()
	}))
	if !present(filepath.Join(dir, socketName)) || present(filepath.Dir(filepath.Dir(used))) {
		t.Errorf("no socket in the directory, or the link %s is left", used)
	}
}
