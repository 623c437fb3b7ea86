//go:build unix

package openfiles

import "syscall"

// limit is the soft limit, which Go has already raised as far as the hard one allows.
func limit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return plenty
	}
	return int(min(files.Cur, plenty))
}
