package conformance

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

// linkEnd is the receiver's end of a stream. It stands between the link and its
// parser and encoder, to see the acknowledgements that the link keeps to itself.
type linkEnd struct {
	*wire.Parser
	reader *mux.Reader
	writer *mux.Writer
	parsed wire.Frame
	acked  uint64
}

func openLink(in object, shared *mux.Shared) *linkEnd {
	peer := identity.Node(in.bytes("sender"))
	l := &linkEnd{Parser: &wire.Parser{Self: identity.Node(in.bytes("receiver")), Peer: peer}}
	l.reader, l.writer = mux.Open(mux.Config{
		Peer: peer, In: bytes.NewReader(in.bytes("bytes")), Out: io.Discard, Shared: shared, Clock: func() int64 { return noon },
		Parser: l, Encode: l.encode,
	})
	return l
}

func (l *linkEnd) Parse(raw []byte) (_ wire.Frame, err error) {
	l.parsed, err = l.Parser.Parse(raw)
	return l.parsed, err
}

func (l *linkEnd) encode(f wire.Frame) wire.Encoded {
	l.acked = f.(*wire.Received).Bytes
	return wire.Encoded{}
}

// read returns the Hello, and the kinds of all the frames after it.
func (l *linkEnd) read() (*wire.Hello, []string, error) {
	defer l.reader.Close()
	hello, err := l.reader.Hello()
	kinds := []string{}
	for err == nil {
		var f wire.Frame
		f, err = l.reader.Read()
		if errors.Is(err, io.EOF) {
			return hello, kinds, nil
		}
		switch parsed := l.parsed.(type) {
		case *wire.Slice: // which closed no bundle
		case *wire.Received:
			kinds = append(kinds, "received")
		case *wire.Refused:
			if errors.Is(parsed.Err, messages.ErrLaterVersion) {
				kinds = append(kinds, "later")
			} else {
				kinds = append(kinds, "dropped")
			}
		default:
			kinds = append(kinds, kindOf(f))
		}
	}
	return nil, nil, err
}

func judgeLink(in object) (object, error) {
	shared := &mux.Shared{}
	for _, part := range in["kept"].([]object) { // each is left by a stream that ends one byte short
		data := part.bytes("bytes")
		if _, _, err := openLink(link2(opening(1, part.bytes("key"), append(data, 0), len(data))), shared).read(); err != nil {
			panic(err)
		}
	}
	l := openLink(in, shared)
	hello, kinds, err := l.read()
	if err != nil {
		return nil, err
	}
	l.writer.Start(hello)
	l.writer.Reassure()
	must(l.writer.Send())
	parts := []object{}
	for _, part := range hello.Parts {
		if part.Key != (wire.PartKey{}) {
			parts = append(parts, object{"key": hex16(part.Key), "length": decimal(part.Length), "sum": hex16(part.Sum)})
		}
	}
	return object{"parts": parts, "frames": kinds, "received": decimal(l.acked)}, nil
}

func hex16(key wire.PartKey) string {
	if key == (wire.PartKey{}) {
		return ""
	}
	return hex.EncodeToString(key[:])
}
