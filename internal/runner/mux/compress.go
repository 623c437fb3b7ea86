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
	// A link so fast may be metered all the same, so it still compresses fastShare
	// bytes a second, after a burst of fastBurst. That takes a thousandth of a core.
	fastShare = 256 << 10
	fastBurst = 4 << 20
	// sampleBytes tell whether the rest is worth trying.
	sampleBytes = 2 << 10
	// level packs JSON at about 300 MB a second, and is the lowest that halves hexadecimal.
	level = 4
)

// allowance is how much a link may compress.
type allowance struct {
	spent int64
	at    int64
}

// take reports whether size bytes may be compressed now, on a link of that rate.
func (a *allowance) take(size int, rate, now int64) bool {
	if rate < fastRate {
		return true
	}
	a.spent, a.at = max(a.spent-int64(float64(now-a.at)*fastShare/1e9), 0), now
	if a.spent >= fastBurst {
		return false
	}
	a.spent += int64(size)
	return true
}

// looksCompressible judges the middle of body, which in a run is payloads.
func looksCompressible(body []byte) bool {
	from := max(len(body)-sampleBytes, 0) / 2
	return compress.Estimate(body[from:min(from+sampleBytes, len(body))]) > 0.1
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
