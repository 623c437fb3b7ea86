// Command release builds the archives of a release, and their checksums.
//
// Usage, at the top of the repository:
//
//	go run ./internal/tools/release [-o DIR] VERSION [OS/ARCH]...
//
// With no targets it builds for Linux, macOS and Windows on amd64 and arm64.
// The same source and the same Go give the same bytes.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	out := flag.String("o", "dist", "the `directory` to write to")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/tools/release [-o DIR] VERSION [OS/ARCH]...")
		os.Exit(2)
	}
	if err := release(context.Background(), *out, flag.Arg(0), flag.Args()[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(ctx context.Context, out, version string, targets []string) error {
	if version == "" || semver.Canonical(version) != version {
		return fmt.Errorf("%q is no version; write it as its tag is, such as v1.2.3", version)
	}
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("%q is no target; choose among %s", target, strings.Join(allTargets, ", "))
		}
	}
	if len(targets) == 0 {
		targets = allTargets
	}
	var papers []member
	for _, name := range []string{"LICENSE", "README.md"} {
		data, err := os.ReadFile(name)
		if err != nil {
			return fmt.Errorf("%w; run this at the top of the repository", err)
		}
		papers = append(papers, member{name, 0o644, data})
	}
	// The checksums go first and come last, so a run that fails leaves none.
	sumsPath := filepath.Join(out, "hearsay_"+version+"_checksums.txt")
	if err := errors.Join(os.MkdirAll(out, 0o755), os.RemoveAll(sumsPath)); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		program, err := compile(ctx, version, system, arch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", target, err)
		}
		licences, err := notices(ctx, system, arch)
		if err != nil {
			return fmt.Errorf("gathering the licences for %s: %w", target, err)
		}
		pack, suffix := packTar, ".tar.gz"
		if system == "windows" {
			pack, suffix, program.name = packZip, ".zip", program.name+".exe"
		}
		folder := strings.Join([]string{"hearsay", version, system, arch}, "_")
		var archive bytes.Buffer
		if err := pack(&archive, folder, append([]member{program, licences}, papers...)); err != nil {
			return err
		}
		path := filepath.Join(out, folder+suffix)
		if err := os.WriteFile(path, archive.Bytes(), 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), folder+suffix)
		fmt.Println(path)
	}
	return os.WriteFile(sumsPath, sums, 0o644)
}

func compile(ctx context.Context, version, system, arch string) (member, error) {
	dir, err := os.MkdirTemp("", "hearsay-release")
	if err != nil {
		return member{}, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "hearsay")
	build := goFor(ctx, system, arch, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version="+version, "-o", path, "./cmd/hearsay")
	if err := build.Run(); err != nil {
		return member{}, err
	}
	data, err := os.ReadFile(path)
	return member{"hearsay", 0o755, data}, err
}

// goFor returns a go command for a target.
func goFor(ctx context.Context, system, arch string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	// The builder's own settings must not make the program need a newer processor.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off")
	cmd.Stderr = os.Stderr
	return cmd
}
