//go:build !unix

package bench

// PeakResident returns 0, since this system has no getrusage.
func PeakResident() int64 { return 0 }
