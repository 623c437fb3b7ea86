//go:build !unix

package integration

import (
	"os/exec"
	"testing"
)

func startJob(t testing.TB, _ *exec.Cmd) *process {
	t.Skip("this test needs a Unix shell")
	return nil
}
