//go:build unix && !linux

package cli

import "syscall"

func dieWithWorker(*syscall.SysProcAttr) {}
