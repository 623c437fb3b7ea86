package record

import (
	"errors"
	"fmt"
)

// The errors for an unusable record. Package messages exports and documents them.
var (
	ErrMalformed    = errors.New("invalid")
	ErrBadSignature = errors.New("bad signature")
	ErrTooLarge     = errors.New("too large")
	ErrLaterVersion = errors.New("from a later version of the protocol")
)

// Later returns an error that wraps ErrLaterVersion, for something that only a later protocol version defines.
func Later(what string) error {
	return fmt.Errorf("this %s is %w; upgrade this node", what, ErrLaterVersion)
}

// Malformed returns an error that wraps ErrMalformed.
func Malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}
