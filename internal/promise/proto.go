package main

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	_ "github.com/hearsay/hearsay/internal/format/pb" // registers the .proto files
)

// protoScope is a file or a message.
type protoScope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func protoFacts(files *protoregistry.Files) facts {
	f := facts{}
	files.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		if strings.HasPrefix(string(file.Package()), "hearsay.") {
			describeScope(f, file)
		}
		return true
	})
	return f
}

func describeScope(f facts, scope protoScope) {
	for i := range scope.Enums().Len() {
		enum := scope.Enums().Get(i)
		for j := range enum.Values().Len() {
			value := enum.Values().Get(j)
			f.add(string(enum.FullName().Append(value.Name())), "%d", value.Number())
		}
	}
	for i := range scope.Messages().Len() {
		message := scope.Messages().Get(i)
		f.add(string(message.FullName()), "message")
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			f.add(string(field.FullName()), "%d %s", field.Number(), fieldType(field))
		}
		describeScope(f, message)
	}
}

func fieldType(field protoreflect.FieldDescriptor) string {
	kind := field.Kind().String()
	if field.Message() != nil {
		kind = string(field.Message().FullName())
	} else if field.Enum() != nil {
		kind = string(field.Enum().FullName())
	}
	switch {
	case field.IsPacked():
		return "packed " + kind
	case field.Cardinality() == protoreflect.Repeated:
		return "repeated " + kind
	case field.HasOptionalKeyword():
		return "optional " + kind
	case field.ContainingOneof() != nil:
		return kind + " in oneof " + string(field.ContainingOneof().Name())
	}
	return kind
}
