package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

// answerer turns a request's payload into its reply's.
type answerer func(ctx context.Context, request []byte) ([]byte, error)

type replier struct {
	*env
	target
	echo       bool
	group      string
	count      uint64
	attributes attributeFlags

	headers  map[string]string
	names    publisherNames
	answered uint64
}

func replyCommand(e *env) *cobra.Command {
	r := &replier{env: e}
	cmd := &cobra.Command{
		Use:   "reply TOPIC (MESSAGE | --echo | -- COMMAND [ARG]...)",
		Short: "Answer the requests on a topic",
		Long: `Answer each request on TOPIC, which may be a pattern, one at a time: with MESSAGE,
with the request itself, or with the output of COMMAND, which gets the request on
its standard input. If COMMAND fails, that request gets no reply.`,
		Example: `  hearsay reply ping pong
  hearsay reply shout -- tr a-z A-Z
  hearsay reply thumbnails --group workers -- convert - -resize 64x64 -`,
		ValidArgsFunction: e.completeFirst(topicNames),
		RunE:              interruptible(r.run),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&r.echo, "echo", false, "answer with the request's own payload")
	flags.StringVar(&r.group, "group", "", "share the requests with this node's other repliers of this `name`")
	flags.Var(countFlag(&r.count), "count", "end after N replies")
	r.attributes.registerHeader(cmd)
	r.register(cmd)
	cmd.SetFlagErrorFunc(flagHint("if that is the message, put -- before TOPIC; if it is for a command, put -- before COMMAND"))
	return cmd
}

func (r *replier) answerer(cmd *cobra.Command, args []string) (answerer, error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case len(args) == 0:
		return nil, usagef("TOPIC is missing")
	case r.echo && len(args) == 1:
		return func(_ context.Context, request []byte) ([]byte, error) { return request, nil }, nil
	case !r.echo && dash == 1 && len(args) > 1:
		if _, err := exec.LookPath(args[1]); err != nil {
			return nil, fmt.Errorf("cannot run the command: %w", err)
		}
		return r.program(args[1], args[2:]), nil
	case !r.echo && len(args) == 2:
		return func(context.Context, []byte) ([]byte, error) { return []byte(args[1]), nil }, nil
	}
	return nil, usagef("say how to answer, with one of MESSAGE, --echo or -- COMMAND")
}

func (r *replier) run(cmd *cobra.Command, args []string) error {
	answer, err := r.answerer(cmd, args)
	if err != nil {
		return err
	}
	_, r.headers, err = r.attributes.parse(cmd)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	return r.with(r.env, cmd, func(client *api.Client) error {
		r.names.client = client
		// With one request at a time, a slow replier keeps none from the rest of its group.
		requests, err := r.subscribe(ctx, r.env, client, api.SubscribeOptions{Topics: args[:1], Group: r.group, Replies: true, MaxUnacked: 1})
		if err != nil {
			return err
		}
		defer requests.Close()
		err = r.serve(ctx, requests, answer)
		return streamOutcome(ctx, err, r.answered, r.count, "request")
	})
}

func (r *replier) serve(ctx context.Context, requests *api.Subscription, answer answerer) error {
	for n := uint64(0); r.count == 0 || r.answered < r.count; {
		request, notice, err := requests.Next()
		if err != nil {
			return err
		} else if notice != nil {
			r.warnOf(notice, &r.names)
			continue
		}
		n++
		reply, err := answer(ctx, request)
		if err == nil {
			err = requests.Reply(ctx, n, reply, r.headers)
		}
		if err == nil {
			r.answered++
			continue
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		r.warnf("request %d has no reply: %v", n, err)
		if err := requests.AckThrough(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

func (r *replier) program(name string, args []string) answerer {
	return func(ctx context.Context, request []byte) ([]byte, error) {
		var reply replyBuffer
		program := exec.CommandContext(ctx, name, args...) //nolint:gosec // the user named it, and a request is only its input
		program.Stdin, program.Stdout, program.Stderr, program.WaitDelay = bytes.NewReader(request), &reply, r.stderr.file, time.Second
		err := program.Run()
		if reply.full {
			err = errReplyTooLarge
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return reply.data, nil
	}
}

var errReplyTooLarge = errors.New("its output is over the 1 MiB that a reply holds")

type replyBuffer struct {
	data []byte
	full bool
}

func (b *replyBuffer) Write(p []byte) (int, error) {
	b.full = len(b.data)+len(p) > hearsay.MaxPayload
	if b.full {
		return 0, errReplyTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
