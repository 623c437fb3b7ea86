//go:build unix

package integration

import (
	"os/exec"
	"syscall"
	"testing"
)

// startJob is startProcess for a command whose children must end with it, as those of a shell or of go run.
func startJob(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	p := startProcess(t, cmd)
	// The test's context has ended by now. Killing the parent first would keep Cancel from running.
	t.Cleanup(func() { <-p.exited })
	return p
}
