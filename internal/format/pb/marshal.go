package pb

import "google.golang.org/protobuf/proto"

// Marshal encodes m with its fields in number order. Encoding fails only on a
// string that is not UTF-8, which callers rule out first, so a failure is a bug.
func Marshal(m proto.Message) []byte {
	raw, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		panic("hearsay: encoding a checked record: " + err.Error())
	}
	return raw
}
