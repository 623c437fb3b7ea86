package pb

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxFields is above the field count of the largest valid message, a Cut with a mark for every publisher.
const maxFields = 1 << 18

// Unmarshal decodes untrusted bytes. A field of two bytes can decode to a struct of a hundred,
// so a large input has its fields counted first, to bound the memory that it takes.
func Unmarshal(raw []byte, m proto.Message) error {
	if len(raw) > 2*maxFields && countFields(raw, m.ProtoReflect().Descriptor()) > maxFields {
		return fmt.Errorf("more than %d fields", maxFields)
	}
	return proto.Unmarshal(raw, m)
}

// countFields counts the fields in raw, nested ones included. It stops at a malformed field, which
// the decoder then reports. No message type contains itself, so the recursion is shallow.
func countFields(raw []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(raw) > 0 && count <= maxFields {
		number, kind, tagSize := protowire.ConsumeTag(raw)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, raw[tagSize:])
		if size < 0 {
			break
		}
		count++
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(raw[tagSize:])
			count += countFields(inner, field.Message())
		}
		raw = raw[tagSize+size:]
	}
	return count
}
