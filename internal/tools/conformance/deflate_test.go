package conformance

import (
	"bytes"
	"encoding/binary"
)

// The vectors' DEFLATE streams are put together here, since a compressor's output may change with its version.

// storedBlock returns a block that holds up to 65,535 bytes as they are.
func storedBlock(data []byte, last bool) []byte {
	var w bitWriter
	w.stored(data, last)
	return w.out
}

// deflatedRepeat returns a stream for start, and then its last byte count more times.
func deflatedRepeat(start []byte, count int) []byte {
	const longestMatch, dynamicCodes = 258, 2
	var w bitWriter
	w.stored(start, false)

	w.bits(0, 1)
	w.bits(dynamicCodes, 2)
	w.bits(286-257, 5) // codes for literals and lengths
	w.bits(2-1, 5)     // codes for distances
	w.bits(18-4, 4)    // codes for the lengths of those
	for _, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1} {
		if symbol == 1 || symbol == 18 { // "one bit" and "many unused"
			w.bits(1, 3)
		} else {
			w.bits(0, 3)
		}
	}
	unused := func(codes int) { w.bits(1, 1); w.bits(codes-11, 7) }
	unused(138)
	unused(118)
	w.bits(0, 1) // the end of the block gets the code 0
	unused(28)
	w.bits(0, 3) // the longest match gets 1, and the distances 1 and 2 get 0 and 1

	// At two bits a match the stream is itself a repeat, which a vector writes briefly.
	for range count / longestMatch {
		w.bits(1, 2)
	}
	w.bits(0, 1)
	w.stored(bytes.Repeat(start[len(start)-1:], count%longestMatch), true)
	return w.out
}

// bitWriter fills each byte from its lowest bit.
type bitWriter struct {
	out  []byte
	free int // bits of the last byte
}

func (w *bitWriter) bits(value, count int) {
	for i := range count {
		if w.free == 0 {
			w.out, w.free = append(w.out, 0), 8
		}
		w.out[len(w.out)-1] |= byte(value>>i&1) << (8 - w.free)
		w.free--
	}
}

func (w *bitWriter) stored(data []byte, last bool) {
	if last {
		w.bits(1, 3)
	} else {
		w.bits(0, 3)
	}
	size := uint16(len(data))
	w.out = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(w.out, size), ^size)
	w.out, w.free = append(w.out, data...), 0
}
