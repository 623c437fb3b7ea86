package api

import (
	"encoding/json"
	"io"
	"net/http"
)

// historyTrailer follows a whole export, and sums it up in JSON.
const historyTrailer = "Hearsay-History"

func (s *Server) export(c *call) (any, error) {
	topic := c.required("topic")
	if c.err != nil {
		return nil, c.err
	}
	c.w.Header().Set("Content-Type", mediaTypes["ndjson"])
	c.w.Header().Set("Trailer", historyTrailer)
	out := &watchedWriter{Writer: c.w}
	history, err := s.node.Export(c.ctx(), topic, out)
	if err != nil && out.begun {
		if c.ctx().Err() == nil {
			s.log.Warn("an export broke off", "topic", topic, "error", err)
		}
		panic(http.ErrAbortHandler) // the status has gone out, and only a broken connection takes it back
	} else if err != nil {
		return nil, err
	}
	summary, err := json.Marshal(history)
	c.w.Header().Set(historyTrailer, string(summary))
	return nil, err
}

type watchedWriter struct {
	io.Writer
	begun bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}

func (s *Server) importHistory(c *call) (any, error) {
	in, err := c.body(maxImportBytes, "an import")
	if err != nil {
		return nil, err
	}
	return s.node.Import(c.ctx(), in)
}
