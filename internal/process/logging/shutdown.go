package logging

import (
	"context"
	"log/slog"
)

// quietShutdown drops the error that libp2p's swarm logs when it closes a listener
// itself. The swarm means to stay silent then, but its upgrader sometimes answers
// with a copy of the error that the swarm looks for.
type quietShutdown struct{ slog.Handler }

func (h quietShutdown) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "swarm listener accept error" {
		for attr := range record.Attrs {
			if attr.Key == "err" && attr.Value.String() == "listener closed" {
				return nil
			}
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h quietShutdown) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietShutdown{h.Handler.WithAttrs(attrs)}
}

func (h quietShutdown) WithGroup(name string) slog.Handler {
	return quietShutdown{h.Handler.WithGroup(name)}
}
