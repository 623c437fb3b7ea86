package messages

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/topicname"
)

// The limits on a message's key and headers.
const (
	// MaxKeyBytes is the longest key: 255.
	MaxKeyBytes = topicname.MaxBytes
	// MaxHeaderNameBytes is the longest name of a header.
	MaxHeaderNameBytes = 128
	// MaxAttributesBytes is the most that a key and headers take together, with up to three bytes for the key and for each name and value.
	MaxAttributesBytes = 3 << 10
)

// The fields of the message Attributes in records.proto.
const keyField, nameField, valueField, putField protowire.Number = 1, 2, 3, 4

// Attributes are a message's key and headers, encoded. The zero value has neither.
// So has one that breaks a rule, since nodes of the first release pass those on unread.
type Attributes string

// NewAttributes encodes a key, which may be empty, and headers. A key is dotted, and
// follows the rules for a topic's name. A header's name is text with no "=", and its value any UTF-8.
func NewAttributes(key string, headers map[string]string) (Attributes, error) {
	var raw []byte
	add := func(field protowire.Number, text string) {
		raw = protowire.AppendString(protowire.AppendTag(raw, field, protowire.BytesType), text)
	}
	if key != "" {
		add(keyField, norm.NFC.String(key))
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		add(nameField, name)
		add(valueField, headers[name])
	}
	if err := Attributes(raw).Check(); err != nil {
		return "", err
	}
	return Attributes(raw), nil
}

// Check reports the first rule or limit that the attributes break.
func (a Attributes) Check() error {
	_, err := a.decode(nil)
	return err
}

// Key returns the key, or "".
func (a Attributes) Key() string {
	key, _ := a.decode(nil)
	return key
}

// Headers returns a new map of the headers, or nil if there is none.
func (a Attributes) Headers() (headers map[string]string) {
	_, err := a.decode(func(name, value string) {
		if headers == nil {
			headers = map[string]string{}
		}
		headers[name] = value
	})
	if err != nil {
		return nil
	}
	return headers
}

// decode calls header, unless that is nil, for each header in turn.
func (a Attributes) decode(header func(name, value string)) (key string, err error) {
	_, a, _ = record.CutPut(a)
	if len(a) > MaxAttributesBytes {
		return "", fmt.Errorf("%w: the key and headers take %d bytes, and the limit is %d; move some of that into the payload", ErrTooLarge, len(a), MaxAttributesBytes)
	}
	for rest := string(a); rest != "" && err == nil; {
		var field protowire.Number
		var text string
		switch field, text, rest = cutAttribute(rest); field {
		case 0, valueField, putField:
			err = record.Malformed("the attributes are not well formed; make them with NewAttributes")
		case keyField:
			key, err = text, checkKey(text)
		case nameField:
			var value string
			field, value, rest = cutAttribute(rest)
			err = checkHeader(text, value, field == valueField)
			if header != nil {
				header(text, value)
			}
		}
	}
	if err != nil {
		return "", err
	}
	return key, nil
}

// cutAttribute splits off a field with a tag of one byte and a length of one or two. The field is 0 if there is no such.
func cutAttribute(raw string) (field protowire.Number, text, rest string) {
	start := []byte(raw[:min(len(raw), 3)])
	if len(start) < 2 || start[0] >= 0x80 || protowire.Type(start[0]&7) != protowire.BytesType {
		return 0, "", ""
	}
	length, n := protowire.ConsumeVarint(start[1:])
	if n < 0 || 1+n+int(length) > len(raw) {
		return 0, "", ""
	}
	return protowire.Number(start[0] >> 3), raw[1+n:][:length], raw[1+n+int(length):]
}

func checkKey(key string) error {
	switch err := topicname.Check(key); {
	case err == nil:
		return nil
	case strings.ContainsAny(key, "*>"):
		return record.Malformed(`the key %.80q is a pattern, and an event has one key; leave out "*" and ">"`, key)
	default:
		return record.Malformed("the key %.80q: %v", key, err)
	}
}

func checkHeader(name, value string, hasValue bool) error {
	switch {
	case name == "" || len(name) > MaxHeaderNameBytes || !record.IsText(name) || strings.Contains(name, "="):
		return record.Malformed(`the header name %.80q must be 1 to %d bytes of UTF-8, with no "=" or control character`, name, MaxHeaderNameBytes)
	case !hasValue || !utf8.ValidString(value):
		return record.Malformed("the header %.80q needs a value in UTF-8; encode other bytes, as with base64", name)
	}
	return nil
}
