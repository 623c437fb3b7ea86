package api

import (
	"encoding/json"
	"io"
	"net/http"
)

// historyTrailer follows a whole export, and sums it up in JSON.
const historyTrailer = "Hearsay-History"

func handleExport(c *call, topic string) (any, error) {
	c.w.Header().Set("Content-Type", mediaTypes["ndjson"])
	c.w.Header().Set("Trailer", historyTrailer)
	out := &startedWriter{Writer: c.w}
	history, err := c.node.Export(c.ctx(), topic, out)
	if err != nil && out.begun {
		if c.ctx().Err() == nil {
			c.log.Warn("an export broke off", "topic", topic, "error", err)
		}
		panic(http.ErrAbortHandler) // the status has gone out, and only a broken connection takes it back
	} else if err != nil {
		return nil, err
	}
	summary, err := json.Marshal(history)
	c.w.Header().Set(historyTrailer, string(summary))
	return nil, err
}

type startedWriter struct {
	io.Writer
	begun bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}

func handleImport(c *call) (any, error) {
	in, err := c.body(maxImportBytes, "an import")
	if err != nil {
		return nil, err
	}
	return c.node.Import(c.ctx(), in)
}
