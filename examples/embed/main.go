// Embed runs two Hearsay nodes inside one program. The first publishes and keeps
// its events on disk. The second joins afterwards, and still gets all of them.
//
//	go run ./examples/embed
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/hearsay/hearsay"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "hearsay-embed")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	server, err := hearsay.Open(ctx, hearsay.Dir(dir))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	// When Publish returns, the event is on the disk.
	lines := []string{"disk 80% full", "disk 95% full", "disk full"}
	for _, line := range lines {
		if _, err := server.Publish(ctx, "logs.disk", []byte(line)); err != nil {
			return err
		}
	}

	monitor, err := hearsay.Open(ctx, hearsay.Peers(server.Addrs()...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, monitor.Close()) }()

	sub, err := monitor.Subscribe(ctx, "logs.*", hearsay.FromStart())
	if err != nil {
		return err
	}
	defer sub.Close()

	for event, err := range sub.Events(ctx) {
		if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
			log.Print(gap) // says exactly what is lost; the events after it follow
			continue
		}
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s #%d: %s\n", event.Topic, event.Seq, event.Data); err != nil {
			return err
		}
		if event.Seq == uint64(len(lines)) {
			break
		}
	}
	return nil
}
