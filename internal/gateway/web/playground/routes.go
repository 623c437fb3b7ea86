package playground

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/gateway/web"
)

const maxRequestBytes = 64 << 10

// Serve serves the page on l until ctx ends, and closes l. Before that it calls
// ready with the link that signs in.
func (p *Playground) Serve(ctx context.Context, l net.Listener, ready func(link string)) error {
	guard := api.Guard{Token: rand.Text()}
	server := &http.Server{
		Handler: guard.Wrap(p.routes()), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	ready(web.SignInLink(l.Addr(), guard.Token))
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(err, server.Close())
	}
	return nil
}

// routes are for the page alone, and change with it.
func (p *Playground) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", web.Playground())
	mux.HandleFunc("GET /v1/state", func(w http.ResponseWriter, r *http.Request) {
		respond(w, http.StatusOK, p.State(r.URL.Query().Get("topic")))
	})
	mux.Handle("POST /v1/publish", action(p.publish))
	mux.Handle("POST /v1/stream", change(p, p.setStream))
	mux.Handle("POST /v1/link", change(p, p.setLink))
	mux.Handle("POST /v1/power", change(p, p.setRunning))
	mux.Handle("POST /v1/restore", change(p, p.restore))
	mux.Handle("POST /v1/subscribe", change(p, p.subscribe))
	mux.Handle("POST /v1/pace", change(p, p.setPace))
	mux.Handle("POST /v1/unsubscribe", change(p, p.unsubscribe))
	return mux
}

// change is an action that holds the lock.
func change[T any](p *Playground, do func(context.Context, T) error) http.Handler {
	return action(func(ctx context.Context, want T) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.closed {
			return errClosed
		}
		return do(ctx, want)
	})
}

// action calls do with the request's JSON, and answers as the public API would.
func action[T any](do func(context.Context, T) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var want T
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		body.DisallowUnknownFields()
		err := body.Decode(&want)
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			err = errors.New("the playground takes at most 64 KiB; publish a larger event with hearsay pub --file")
		case err != nil:
			err = fmt.Errorf("the request cannot be read (%w); reload the page", err)
		default:
			err = do(r.Context(), want)
		}
		if err != nil {
			respond(w, http.StatusBadRequest, map[string]*api.Error{"error": {Code: "invalid", Message: err.Error()}})
			return
		}
		respond(w, http.StatusOK, struct{}{})
	})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the page has gone
}
