//go:build !unix

package cli

import "os"

// watchReader does nothing here: a pipe that has lost its reader shows at the next write.
func watchReader(*os.File, func()) (stop func()) { return func() {} }

func lostReader(*os.File) bool { return false }
