package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

const firstRelease = "692f3a38142f5235e619045cfc2dd7bea9b2aeeb"

// forming runs the command of that name with that many nodes: built against this tree, and then against the first release.
func forming(ctx context.Context, r *rig, count int, got figures) error {
	release := filepath.Join(r.dir, "release")
	if err := extractRelease(ctx, release); err != nil {
		return err
	}
	dials, err := json.Marshal(bench.Workload{Nodes: count}.Dials())
	if err != nil {
		return err
	}
	for _, tree := range []struct{ prefix, dir string }{{"", "."}, {"release ", release}} {
		program := filepath.Join(r.dir, "forming")
		build := exec.CommandContext(ctx, "go", "-C", tree.dir, "build", "-trimpath", "-buildvcs=false", "-o", program, "./forming")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the %sforming command: %w: %s", tree.prefix, err, out)
		}
		cmd := exec.CommandContext(ctx, program)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(dials), os.Stderr
		out, err := cmd.Output()
		var one figures
		if err == nil {
			err = json.Unmarshal(out, &one)
		}
		if err != nil {
			return err
		}
		one["cpu"] = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		for name, value := range one {
			got[tree.prefix+name] = value
		}
	}
	return nil
}

// extractRelease writes the first release's source to dir, and adds the forming command.
func extractRelease(ctx context.Context, dir string) error {
	archive, err := exec.CommandContext(ctx, "git", "-C", "..", "archive", "--format=zip", "-0", firstRelease).Output()
	if err != nil {
		return fmt.Errorf("git archive: %w; this needs a clone that has commit %.7s", err, firstRelease)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	return os.CopyFS(filepath.Join(dir, "forming"), os.DirFS("forming"))
}
