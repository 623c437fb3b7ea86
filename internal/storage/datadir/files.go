package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	maxNameBytes = 64
	tempSuffix   = ".tmp"
)

// ReadFile returns the bytes of a small private file, and makes it private again
// if others could read it. If there is none the error wraps fs.ErrNotExist.
func (d *Dir) ReadFile(name string) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.mu.Unlock()
	return readPrivate(filepath.Join(d.path, name))
}

// WriteFile replaces a private file of at most 1 MiB. Its name is made of
// lower-case letters, digits, dots and dashes.
func (d *Dir) WriteFile(name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%q would be %d bytes and the limit is %d; keep less in it", name, len(data), maxFileBytes)
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.mu.Unlock()
	return writeAtomically(filepath.Join(d.path, name), data)
}

// RemoveFile durably removes a private file, if it is there.
func (d *Dir) RemoveFile(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := d.enter(); err != nil {
		return err
	}
	defer d.mu.Unlock()
	return removeDurably(filepath.Join(d.path, name))
}

// checkName keeps a file inside the directory and off the directory's own
// files, also where the file system ignores letter case or a final dot.
func checkName(name string) error {
	own := []string{strings.ToLower(formatName), strings.ToLower(lockName), keysName, logName, runName}
	if slices.Contains(own, name) || strings.HasSuffix(name, tempSuffix) {
		return fmt.Errorf("the data directory reserves the name %q; choose another", name)
	}
	if len(name) > maxNameBytes || !filepath.IsLocal(name) || strings.Trim(name, ".") != name ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
		return fmt.Errorf("%.80q cannot name a file in the data directory; use up to %d lower-case letters, digits, dashes and inner dots", name, maxNameBytes)
	}
	return nil
}

func readPrivate(path string) ([]byte, error) {
	data, err := readSmall(path)
	if err != nil {
		return nil, err
	}
	return data, tighten(path)
}

func readSmall(path string) ([]byte, error) {
	cannot := func(err error) error {
		return fmt.Errorf("cannot read %q: %w; check that it is a file that belongs to you", path, err)
	}
	if info, err := os.Stat(path); err != nil {
		return nil, cannot(err)
	} else if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, cannot(errors.New("it is no regular file"))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, cannot(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, cannot(err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%q is over the limit of %d bytes, so Hearsay did not write it; restore it from a backup or move it away", path, maxFileBytes)
	}
	return data, nil
}

// words splits text into lower-case words, however an editor saved it.
func words(text []byte) []string {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return nil
	}
	return strings.Fields(strings.ToLower(string(text)))
}

// tighten takes away any access that others have to path.
func tighten(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		err = os.Chmod(path, info.Mode().Perm()&0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make %q private: %w; run as its owner, on a file system that has permissions", path, err)
	}
	return nil
}

// writeAtomically needs the directory's lock, which lets it use one temporary
// name, so that crashes cannot pile up files.
func writeAtomically(path string, data []byte) (err error) {
	temp := path + tempSuffix
	defer func() {
		if err != nil {
			_ = os.Remove(temp)
			err = fmt.Errorf("cannot write %q: %w; check the disk's free space, and that you may write there", path, err)
		}
	}()
	if err := removeIfPresent(temp); err != nil {
		return err
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// removeDurably also removes what a crash in writeAtomically may have left.
func removeDurably(path string) error {
	return errors.Join(removeIfPresent(path), removeIfPresent(path+tempSuffix), syncDir(filepath.Dir(path)))
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// makeDir creates path and its missing parents, private and durable.
func makeDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%q is a file", path)
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// syncDir makes a directory's entries durable, where the system has a way to.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}
