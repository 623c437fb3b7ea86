// Chat is a terminal chat with history and no server. Whoever joins or comes back
// gets all that was said, and never sees an answer before its question.
//
//	go run ./examples/chat -name alice -dir alice
//	go run ./examples/chat -name bob -dir bob -peer ADDRESS_THAT_ALICE_PRINTED
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"unicode"

	"github.com/hearsay/hearsay"
)

func main() {
	log.SetFlags(0)
	name, room := flag.String("name", "anonymous", "what others call you"), flag.String("room", "lobby", "the room to join")
	var options []hearsay.Option
	option := func(name, usage string, of func(string) hearsay.Option) {
		flag.Func(name, usage, func(value string) error { options = append(options, of(value)); return nil })
	}
	option("dir", "keep your key and the history in this `directory`", hearsay.Dir)
	option("peer", "the `address` of anyone in the chat", func(addr string) hearsay.Option { return hearsay.Peers(addr) })
	option("listen", "let other machines in at this `address`, such as /ip4/0.0.0.0/tcp/4001", func(addr string) hearsay.Option { return hearsay.Listen(addr) })
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	node, err := hearsay.Open(ctx, options...)
	if err == nil {
		log.Printf("You are in %s. Others join with -peer %s", *room, node.Addrs()[0])
		err = errors.Join(chat(ctx, node, "chat."+*room, *name, os.Stdin, os.Stdout), node.Close())
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// chat prints a topic's past and present, and publishes each line of in, until in or ctx ends.
func chat(ctx context.Context, node *hearsay.Node, topic, name string, in io.Reader, out io.Writer) error {
	sub, err := node.Subscribe(ctx, topic, hearsay.FromStart())
	if err != nil {
		return err
	}
	defer sub.Close()

	// Nothing can interrupt a read from a terminal, so this goroutine may last until the program exits.
	ctx, leave := context.WithCancelCause(ctx)
	go func() { leave(speak(ctx, node, topic, name, in)) }()

	for event, err := range sub.Events(ctx) {
		var line string
		switch gap, isGap := errors.AsType[*hearsay.GapError](err); {
		case isGap:
			line = fmt.Sprintf("(%d messages are missing here: %s)", gap.Count, gap.Reason)
		case err != nil && ctx.Err() != nil:
			continue // the loop is ending
		case err != nil:
			line = fmt.Sprintf("(%v)", err)
		default:
			// Anyone can claim a name. The publisher's key is what the signature proves.
			key := event.Publisher.String()
			line = fmt.Sprintf("%s [%s] %s", event.Time.Local().Format("Jan _2 15:04"), key[len(key)-8:], event.Data)
		}
		if _, err := fmt.Fprintln(out, strings.Map(harmless, line)); err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func speak(ctx context.Context, node *hearsay.Node, topic, name string, in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, hearsay.MaxPayload)
	for lines.Scan() {
		if text := strings.TrimSpace(lines.Text()); text != "" {
			// This works with nobody else online: they get it when they connect.
			if _, err := node.Publish(ctx, topic, []byte(name+": "+text)); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// harmless keeps a message from steering the terminal or faking another line.
func harmless(r rune) rune {
	if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
		return unicode.ReplacementChar
	}
	return r
}
