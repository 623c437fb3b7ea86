package recovery

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/messages"
)

// partialRun puts a run together from its fragments.
type partialRun struct {
	key  wire.PartKey
	size int
	// data is only ever appended to, so a job may read it.
	data     []byte
	verified verified
}

// verified is the outcome of verifying the run that a fragment completed.
type verified struct {
	last  *wire.Fragment
	entry *wire.Entry
	err   error
}

// joint returns the bytes that come before f and the new ones in it, if it follows on or starts another run.
func (p *partialRun) joint(f *wire.Fragment) (before, rest []byte, size int, ok bool) {
	switch {
	case f.Offset == 0 && (f.Key != p.key || f.Size != p.size) && f.Size <= messages.MaxRunBytes:
		return nil, f.Data, f.Size, len(f.Data) <= f.Size
	case f.Key != p.key || f.Offset > len(p.data) || f.Offset+len(f.Data) > p.size:
		return nil, nil, 0, false
	}
	return p.data, f.Data[min(len(p.data)-f.Offset, len(f.Data)):], p.size, true
}

// verify returns the run that f completes, or nothing if f is nil or completes none. The error is the job that verifies it.
func (p *partialRun) verify(f *wire.Fragment) (verified, error) {
	if f == nil {
		return verified{}, nil
	}
	before, rest, size, ok := p.joint(f)
	switch {
	case !ok || len(before)+len(rest) < size:
		return verified{}, nil
	case p.verified.last == f:
		return p.verified, nil
	}
	return verified{}, &job.Job{Kind: job.Crypto, Do: func() func() {
		entry, err := wire.ParseEntry(slices.Concat(before, rest), f)
		return func() { p.verified = verified{f, entry, err} }
	}}
}

// add takes the next fragment, and starts anew if that was the last. It refuses one that does not follow on.
func (p *partialRun) add(f *wire.Fragment) bool {
	before, rest, size, ok := p.joint(f)
	switch {
	case !ok:
	case len(before)+len(rest) == size:
		*p = partialRun{}
	default:
		*p = partialRun{key: f.Key, size: size, data: append(before, rest...)}
	}
	return ok
}
