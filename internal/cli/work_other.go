//go:build !unix

package cli

import "os/exec"

func inOwnGroup(*exec.Cmd) {}
