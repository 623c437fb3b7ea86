package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

func importCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Store an exported history in the running node",
		Long: `Check an exported history, from FILE or standard input, and store the events that
the node lacks. What came before an error stays imported, and importing again is harmless.`,
		Example: "  hearsay import chat.jsonl",
		Args:    arguments("[FILE]"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = interruptible(e.runOnNode(func(ctx context.Context, client *api.Client, args []string) error {
		history, err := e.readHistory(ctx, args, "importing", client.Import)
		if err != nil {
			return err
		} else if *asJSON {
			return e.printJSON(history)
		}
		e.sayf("imported %s: %d new", describeHistory(history), history.Added)
		return nil
	}))
	return cmd
}

// readHistory gives the file that args names, or standard input, to read.
func (e *env) readHistory(ctx context.Context, args []string, verb string, read func(context.Context, io.Reader) (hearsay.History, error)) (hearsay.History, error) {
	if len(args) == 0 && isTerminal(e.stdin) {
		return hearsay.History{}, usagef("FILE is missing; name one, or pipe it in")
	}
	file, err := e.open(append(args, "-")[0])
	if err != nil {
		return hearsay.History{}, err
	}
	defer func() { _ = file.Close() }()
	in, stop := e.showReading(ctx, verb, file)
	defer stop()
	return read(ctx, in)
}
