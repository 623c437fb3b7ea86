package cli

import (
	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/messages"
)

// attributeFlags are --key and --header.
type attributeFlags struct {
	key   string
	pairs []string
}

func (f *attributeFlags) registerHeader(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.pairs, "header", nil, "add this header, written as `NAME=VALUE` (repeatable)")
}

func (f *attributeFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(singleFlag(&f.key), "key", "say what the event is about with this dotted `key`, by which readers can select it")
	f.registerHeader(cmd)
}

// parse returns the key and headers, or why they are wrong.
func (f *attributeFlags) parse(cmd *cobra.Command) (key string, headers map[string]string, err error) {
	if cmd.Flags().Changed("key") && f.key == "" {
		return "", nil, usagef("--key is empty; give it a value, or leave it out")
	}
	headers, err = api.ParseHeaders(f.pairs)
	if err == nil {
		_, err = messages.NewAttributes(f.key, headers)
	}
	if err != nil {
		return "", nil, usagef("%v", err)
	}
	return f.key, headers, nil
}
