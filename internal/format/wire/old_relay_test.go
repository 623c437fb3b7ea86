package wire_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// A version 1 relay forwards newer fields unread, so no value in them may be blamed on it.

var origin = identity.KeyFromSeed([32]byte{3})

func bytesField(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// oddFields returns well-formed fields with odd values, for each field of message from the number first on.
func oddFields(message proto.Message, first protowire.Number) (encoded [][]byte) {
	fields := message.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		number := fields.Get(i).Number()
		if number < first {
			continue
		}
		encoded = append(encoded, protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), math.MaxUint64))
		for _, value := range []string{"", "\xff", "\x1b[2J", "\x0a\x01x", strings.Repeat("x", 1000)} {
			encoded = append(encoded, bytesField(number, []byte(value)))
		}
	}
	return encoded
}

// advertWith returns a signed NodeAdvert that has extra at the end of its body.
func advertWith(extra []byte) []byte {
	body := append(pb.Marshal(&pb.NodeAdvert{Node: far[:], Version: 1}), extra...)
	sig := origin.Sign(record.NodeAdvert.Prefixed(body))
	return pb.Marshal(&pb.Advert{Kind: &pb.Advert_Node{Node: &pb.Signed{Body: body, Sig: sig[:]}}})
}

func TestNoNewFieldMakesAnAdvertInvalid(t *testing.T) {
	for _, field := range oddFields(&pb.NodeAdvert{}, 10) {
		raw := advertWith(field)
		frame, err := reader(t, framed(pb.Marshal(&pb.Frame{Kind: &pb.Frame_Advert{Advert: raw}}))).Read()
		advert, ok := frame.(*wire.NodeAdvert)
		if !ok {
			t.Errorf("with the field %.16x: %T, %v", field, frame, err)
			continue
		}
		if !bytes.Equal(advert.Bytes(), raw) {
			t.Errorf("with the field %.16x, the advert would not be passed on as it was signed", field)
		}
		if !record.IsText(advert.Name) || len(advert.Name) > wire.MaxNameBytes || advert.Publisher != (identity.Engine{}) {
			t.Errorf("the field %.16x gave the name %q and the publisher %v", field, advert.Name, advert.Publisher)
		}
	}
}

func TestNoNewFieldOfARoutedFrameIsBlamedOnTheRelay(t *testing.T) {
	var bodies []wire.InTransit
	for _, field := range oddFields(&pb.Fetch{}, 9) {
		bodies = append(bodies, wire.InTransit{Bytes: slices.Concat(bytesField(1, chat.Bytes()), field)})
	}
	pageFields := append(oddFields(&pb.Page{}, 5), bytesField(8, receipt(sender, stored).Bytes())) // not the origin's receipt
	for _, field := range oddFields(&pb.Cut{}, 8) {
		pageFields = append(pageFields, bytesField(4, slices.Concat(bytesField(1, chat.Bytes()), field)))
	}
	for _, field := range pageFields {
		bodies = append(bodies, wire.InTransit{Page: true, Bytes: slices.Concat(bytesField(1, chat.Bytes()), field)})
	}
	for _, path := range [][]identity.Node{{far, sender.Node(), self}, {far, sender.Node(), self, {9}}} {
		for _, body := range bodies {
			if _, err := reader(t, encode(&wire.Routed{Path: path, Body: body})).Read(); err != nil {
				t.Errorf("%.64x on a path of %d nodes: %v", body.Bytes, len(path), err)
			}
		}
	}
}

func TestANodeDoesNotSignANameThatOthersWouldIgnore(t *testing.T) {
	for _, name := range []string{"\xff", "a\nb", strings.Repeat("x", wire.MaxNameBytes+1)} {
		if err := (&wire.NodeAdvert{Name: name}).Sign(origin); !errors.Is(err, messages.ErrMalformed) {
			t.Errorf("%q: %v", name, err)
		}
	}
}
