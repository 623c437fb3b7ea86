package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/gateway/mqtt"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// mqttFlags are the settings of `hearsay node` for MQTT.
type mqttFlags struct {
	addr        string
	certificate certificateFiles
	options     mqtt.Options
	// apiFiles, unless 0, is what MQTT leaves the HTTP API of the open files.
	apiFiles int
}

func (f *mqttFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.certificate.flags = "mqtt"
	flags.StringVar(&f.addr, "mqtt", "", "also serve MQTT, over TCP and WebSocket, at this `host:port` (with no host, on loopback)")
	flags.BoolVar(&f.options.Anonymous, "mqtt-anonymous", false, "let MQTT clients with no token publish and read every named topic")
	flags.StringSliceVar(&f.options.Origins, "mqtt-origin", nil, "let pages from this `origin` use --mqtt-anonymous (repeatable)")
	flags.Var(countFlag(&f.options.Depth), "mqtt-depth", "take the first N levels of an MQTT name for its topic, and the rest for its key (default 1)")
	flags.Var(waitFlag(&f.options.MaxExpiry), "mqtt-max-expiry", "end an MQTT session whose client has been away for this long, or forever (default 30d)")
	flags.StringVar(&f.certificate.certFile, "mqtt-cert", "", "serve --mqtt over TLS, with the certificate chain in this PEM `file`")
	flags.StringVar(&f.certificate.keyFile, "mqtt-key", "", "take the key of --mqtt-cert from this PEM `file`")
}

func (f *mqttFlags) check(e *env, cmd *cobra.Command) (err error) {
	if !cmd.Flags().Changed("mqtt") {
		for _, name := range []string{"mqtt-anonymous", "mqtt-origin", "mqtt-depth", "mqtt-max-expiry", "mqtt-cert", "mqtt-key"} {
			if cmd.Flags().Changed(name) {
				return usagef("--%s does nothing without --mqtt", name)
			}
		}
		return nil
	}
	if f.addr, _, err = listenAddress("mqtt", f.addr); err != nil {
		return err
	}
	if len(f.options.Origins) > 0 && !f.options.Anonymous {
		return usagef("--mqtt-origin does nothing without --mqtt-anonymous, since a page with a token may be from any origin")
	}
	for i, text := range f.options.Origins {
		if f.options.Origins[i], err = api.ParseOrigin(text); err != nil {
			return usagef("--mqtt-origin: %v", err)
		}
	}
	f.apiFiles, f.options.Files = openfiles.WithMQTT()
	f.options.TLS, err = f.certificate.listenerConfig(e, cmd)
	return err
}

// serve opens the listener, if one was asked for.
func (f *mqttFlags) serve(ctx context.Context, e *env, node *hearsay.Node) (stop func(), err error) {
	if f.addr == "" {
		return func() {}, nil
	}
	// Clients have a keep-alive of their own, and probes every 15 s would cost a metered link dearly.
	listener, err := (&net.ListenConfig{KeepAlive: mqtt.ProbeAfter}).Listen(ctx, "tcp", f.addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve MQTT: %w; give --mqtt a free port on an address of this machine", err)
	}
	gateway, err := mqtt.Serve(node, listener, f.options)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	secure, who := "", "with a token from `hearsay token create` as the password"
	if f.options.TLS != nil {
		secure = "s"
	}
	if f.options.Anonymous {
		who = "for anyone"
	}
	e.sayf("MQTT at mqtt%s://%s and ws%[1]s://%[2]s, %s", secure, listener.Addr(), who)
	if addr, err := netip.ParseAddrPort(listener.Addr().String()); err == nil && !addr.Addr().IsLoopback() {
		if f.options.Anonymous {
			e.warnf("warning: anyone who can reach --mqtt may publish and read every named topic; leave out --mqtt-anonymous, and give clients tokens")
		} else if f.options.TLS == nil {
			e.warnf("warning: MQTT is not encrypted, so tokens and messages can be read on the way; give --mqtt-cert and --mqtt-key")
		}
	}
	return gateway.Close, nil
}
