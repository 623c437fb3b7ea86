//go:build unix

package bench

import (
	"runtime"
	"syscall"
)

// PeakResident returns the most bytes that this process has had resident, or 0 if the system does not tell.
func PeakResident() int64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return unit * int64(usage.Maxrss) //nolint:unconvert // it has 32 bits on some systems
}
