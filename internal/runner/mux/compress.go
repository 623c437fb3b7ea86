package mux

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress"
	"github.com/klauspost/compress/flate"

	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// minDeflate bytes are mostly keys and a signature.
	minDeflate = 512
	// fastRate, in bytes a second, is where compressing would cost more time than it saves.
	fastRate = 32 << 20
	// Busy processors make a local link seem slower than it is, and compressing would make them busier.
	// So one whose round trip has been under localTrip counts as fast from localRate, and for a trickle, which shows no rate.
	localTrip = 5 * millisecond
	localRate = 1 << 20
	// A fast link may be metered all the same, so it still compresses fastShare
	// bytes a second, after a burst of fastBurst. That takes a thousandth of a core.
	fastShare = 256 << 10
	fastBurst = 4 << 20
	// Little is gained from a small body, or one that hardly shrinks. The first counts as leastCharge bytes, and the second poorCharge times more.
	leastCharge = 32 << 10
	poorCharge  = 16
	// sampleBytes, and then trialBytes, tell whether the rest is worth trying.
	sampleBytes = 2 << 10
	trialBytes  = 16 << 10
	// level packs JSON at about 300 MB a second, and is the lowest that halves hexadecimal.
	level = 4
)

// allowance is how much a link may compress.
type allowance struct {
	spent int64
	at    int64
}

// take reports whether size bytes may be compressed now, on a link of that pace.
func (a *allowance) take(size int, pace linkPace, now int64) bool {
	local := pace.leastTrip > 0 && pace.leastTrip < localTrip
	fast := pace.rate >= fastRate || local && (pace.rate >= localRate || size < minTurn)
	if !fast {
		return true
	}
	a.spent, a.at = max(a.spent-int64(float64(now-a.at)*fastShare/1e9), 0), now
	if a.spent >= fastBurst {
		return false
	}
	a.spent += int64(max(size, leastCharge))
	return true
}

// chargePoorResult is for size bytes that did not shrink to half.
func (a *allowance) chargePoorResult(size int) {
	a.spent = min(a.spent+poorCharge*int64(size), 2*fastBurst)
}

// looksCompressible judges the middle of body, which in a run is payloads. The estimate is quick, but the
// framing between small random payloads misleads it, so part of a large body is also compressed as a trial.
func looksCompressible(body []byte) bool {
	middle := func(size int) []byte {
		from := max(len(body)-size, 0) / 2
		return body[from:min(from+size, len(body))]
	}
	return compress.Estimate(middle(sampleBytes)) > 0.1 && (len(body) < 4*trialBytes || deflate(middle(trialBytes)) != nil)
}

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, level) // fails only on a bad level
	return w
}}

// deflate returns body compressed, or nil if that saves too little. The same body
// always gives the same bytes, so a transfer can resume within them.
func deflate(body []byte) []byte {
	var packed bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	w.Reset(&packed)
	_, _ = w.Write(body) // a Buffer never fails
	_ = w.Close()
	w.Reset(nil)
	deflaters.Put(w)
	if packed.Len() > len(body)-len(body)/16 {
		return nil
	}
	return packed.Bytes()
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(bytes.NewReader(nil)) }}

// inflate returns head, and then what packed stands for.
func inflate(head, packed []byte) ([]byte, error) {
	r := inflaters.Get().(io.ReadCloser)
	defer inflaters.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	whole, err := io.ReadAll(io.MultiReader(bytes.NewReader(head), io.LimitReader(r, wire.MaxFrame+1)))
	if err == nil && len(whole)-len(head) > wire.MaxFrame {
		err = errors.New("it is larger than a frame may be")
	}
	return whole, err
}
