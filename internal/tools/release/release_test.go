package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestBadArgumentsWriteNothing(t *testing.T) {
	for _, c := range []struct{ version, target, want string }{
		{"1.2.3", "linux/amd64", "is no version"},
		{"v1.2", "linux/amd64", "is no version"},
		{"", "linux/amd64", "is no version"},
		{"v1.2.3", "linux", "is no target"},
		{"v1.2.3", "linux/amd64", "at the top of the repository"},
	} {
		out := t.TempDir()
		err := release(t.Context(), out, c.version, []string{c.target})
		if written, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), c.want) || len(written) > 0 {
			t.Errorf("%v: got %v and the files %v", c, err, written)
		}
	}
}

// The install tests in integration unpack the other kind of archive.
func TestZipUnpacksIntoAFolder(t *testing.T) {
	var packed bytes.Buffer
	if err := packZip(&packed, "folder", []member{{"a.exe", 0o755, []byte("program")}, {"LICENSE", 0o644, []byte("text")}}); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"folder/a.exe": "program", "folder/LICENSE": "text"} {
		if got, err := fs.ReadFile(archive, name); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}
