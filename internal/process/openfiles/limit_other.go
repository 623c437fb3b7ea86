//go:build !unix

package openfiles

// limit is never reached here: Windows allows millions of handles.
func limit() int { return plenty }
