package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/hearsay/hearsay"
)

// Export writes a topic's signed history to w. An error of w's is returned as it is.
func (c *Client) Export(ctx context.Context, topic string, w io.Writer) (history hearsay.History, err error) {
	response, err := c.send(ctx, http.MethodGet, "export", url.Values{"topic": {topic}}, nil)
	if err != nil {
		return history, err
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.Copy(w, nodeReader{ctx, response.Body}); err != nil {
		return history, err
	}
	return history, json.Unmarshal([]byte(response.Trailer.Get(historyTrailer)), &history)
}

// Import stores the events of an exported history that the node lacks.
func (c *Client) Import(ctx context.Context, r io.Reader) (hearsay.History, error) {
	return ask[hearsay.History](ctx, c, http.MethodPost, "import", nil, io.NopCloser(r))
}
