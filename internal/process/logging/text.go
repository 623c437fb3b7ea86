package logging

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"unicode/utf8"
)

// textOnly turns everything in a record into printable text. go-log writes a
// message as it is, lets C1 and bidirectional controls through in values, and
// encodes other types as JSON, which makes most errors "{}".
type textOnly struct{ slog.Handler }

func (h textOnly) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, printable(record.Message), record.PC)
	for attr := range record.Attrs {
		clean.AddAttrs(textAttr(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h textOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return textOnly{h.Handler.WithAttrs(textAttrs(attrs))}
}

func (h textOnly) WithGroup(name string) slog.Handler { return textOnly{h.Handler.WithGroup(name)} }

func textAttrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = textAttr(attr)
	}
	return clean
}

func textAttr(attr slog.Attr) slog.Attr {
	value := attr.Value.Resolve()
	switch value.Kind() {
	case slog.KindString, slog.KindAny:
		value = slog.StringValue(printable(fmt.Sprint(value.Any())))
	case slog.KindGroup:
		value = slog.GroupValue(textAttrs(value.Group())...)
	default:
	}
	return slog.Attr{Key: printable(attr.Key), Value: value}
}

// printable returns text, in Go's escapes if any of it could end a line or steer a terminal.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
