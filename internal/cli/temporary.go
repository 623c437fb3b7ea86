package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
)

const (
	defaultTimeout = 10 * time.Second
	// stillDiallingAfter is how long a temporary node is alone before it says so.
	stillDiallingAfter = 2 * time.Second
)

var errNoPeer = errors.New("no peer is connected")

// target is the node that a command works through: the one that is running or,
// with --peer, a temporary one in memory.
type target struct {
	networkFlags
	// node is the temporary node, while there is one.
	node *hearsay.Node
}

func (t *target) register(cmd *cobra.Command) {
	t.networkFlags.register(cmd, "use a temporary node that dials this `multiaddr`, in place of the running one (repeatable)")
}

func (t *target) temporary() bool { return len(t.peers) > 0 }

func (t *target) with(e *env, cmd *cobra.Command, use func(*api.Client) error) error {
	if !t.temporary() {
		if cmd.Flags().Changed("network") || cmd.Flags().Changed("secret-file") {
			return usagef("--network and --secret-file are for a temporary node; add --peer, or give them to `hearsay node`")
		}
		return e.withNode(use)
	}
	options, err := t.options(e, cmd)
	if err != nil {
		return err
	}
	t.node, err = hearsay.Open(cmd.Context(), append(options, hearsay.NoListen())...)
	if err != nil {
		return err
	}
	server := api.NewServer(t.node, api.Options{})
	defer server.Close()
	defer func() { _ = t.node.Close() }() // it has nothing to save
	client := server.Client()
	defer client.Close()
	return use(client)
}

// awaitPeer waits until a temporary node has a peer. With a zero timeout it waits until ctx ends.
func (t *target) awaitPeer(ctx context.Context, e *env, timeout time.Duration) error {
	start, told := time.Now(), false
	for t.node != nil {
		peers := t.node.Status().Peers
		switch waited := time.Since(start); {
		case slices.ContainsFunc(peers, func(p hearsay.Peer) bool { return p.Connected }):
			return nil
		case ctx.Err() != nil, timeout > 0 && waited > timeout:
			return fmt.Errorf("%w after %v: %s; check the address, and that its node is running with the same network and secret", errNoPeer, waited.Round(100*time.Millisecond), peerErrors(peers))
		case waited > stillDiallingAfter && !told:
			told = true
			e.warnf("still dialling: %s", peerErrors(peers))
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}

func peerErrors(peers []hearsay.Peer) string {
	var causes []string
	for _, p := range peers {
		causes = append(causes, fmt.Sprintf("%s (%s)", p.Addr, cmp.Or(p.LastError, "no answer yet")))
	}
	return strings.Join(causes, ", ")
}
