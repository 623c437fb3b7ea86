// Package unixonly does not compile for Windows.
package unixonly

import "syscall"

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }
