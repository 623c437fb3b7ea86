package record

import (
	"errors"
	"fmt"
)

// The faults of a record, which package messages exports and describes.
var (
	ErrMalformed    = errors.New("invalid")
	ErrBadSignature = errors.New("bad signature")
	ErrTooLarge     = errors.New("too large")
	ErrLaterVersion = errors.New("from a later version of the protocol")
)

// Later returns an error that wraps ErrLaterVersion.
func Later(what string) error {
	return fmt.Errorf("this %s is %w; upgrade this node", what, ErrLaterVersion)
}

// Malformed returns an error that wraps ErrMalformed.
func Malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}
