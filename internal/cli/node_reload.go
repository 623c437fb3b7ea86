package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hearsay/hearsay/internal/cli/settings"
	"github.com/hearsay/hearsay/internal/node/wiring"
)

// reloadable is a group of settings that a running node can take.
type reloadable struct {
	names []string
	// apply is called at every reload, whether or not a value changed.
	apply func(next *nodeSettings) error
}

// reloader reads a running node's settings again.
type reloader struct {
	*env
	cmd   *cobra.Command
	parts *wiring.Parts
	// started holds the settings that need a restart, and latest the others.
	started, latest *nodeSettings
}

// reloadables lists what can change. A setting that is not named here needs a restart.
func (r *reloader) reloadables(next *nodeSettings) []reloadable {
	all := []reloadable{
		{names: []string{"log-level"}, apply: (*nodeSettings).setLogLevel},
		{names: []string{"peer"}, apply: r.setPeers},
		{names: []string{"retain-bytes", "retain-events", "retain-age", "retain-total", "retain-values", "dedupe-window", "dedupe-ids", "gap-after", "archive", settings.TablesKey}, apply: r.reconfigurePubSub},
	}
	for i, running := range r.started.flags.certificates() {
		// Otherwise its listener has changed too, and the certificate goes with that.
		if running.certFile != "" && next.flags.certificates()[i].certFile != "" {
			all = append(all, reloadable{names: []string{running.flags + "-cert", running.flags + "-key"}, apply: func(s *nodeSettings) error {
				running.replace(s.flags.certificates()[i])
				return nil
			}})
		}
	}
	return all
}

func (r *reloader) setPeers(next *nodeSettings) error {
	removed, err := r.parts.Transport.SetPeers(next.flags.peers)
	for _, id := range removed {
		r.parts.PubSub.Dismiss(id)
	}
	return err
}

func (r *reloader) reconfigurePubSub(next *nodeSettings) error {
	r.parts.PubSub.Reconfigure(next.config.PubSub.Retention, next.config.PubSub.GapAfter, next.config.PubSub.Rules)
	return nil
}

// reload applies what it can, or nothing if any setting is wrong, and says what it did.
func (r *reloader) reload() {
	const refused = "not reloaded, and nothing has changed: %v"
	next, err := r.read()
	if err != nil {
		r.warnf(refused, err)
		return
	}
	groups := r.reloadables(next)
	canChange := func(name string) bool {
		return slices.ContainsFunc(groups, func(g reloadable) bool { return slices.Contains(g.names, name) })
	}
	// This comes first, since it may be why a check fails: a new peer needs the new allow-list.
	if names := slices.DeleteFunc(r.started.differences(next), canChange); len(names) > 0 {
		r.warnf("restart the node to apply the change of %s", strings.Join(names, ", "))
	}
	// Only the running node can check these. readSettings has checked the rest.
	if err := r.parts.Transport.CheckPeers(next.flags.peers); err != nil {
		r.warnf(refused, err)
		return
	}
	changed := slices.DeleteFunc(r.latest.differences(next), func(name string) bool { return !canChange(name) })
	for _, group := range groups {
		if err := group.apply(next); err != nil {
			r.warnf("could not apply %s: %v", strings.Join(group.names, ", "), err)
			changed = slices.DeleteFunc(changed, func(name string) bool { return slices.Contains(group.names, name) })
		}
	}
	if i := slices.Index(changed, settings.TablesKey); i >= 0 {
		changed[i] += " (" + rulesChange(r.latest.flags.rules, next.flags.rules) + ")"
	}
	r.latest = next
	if len(changed) > 0 {
		r.sayf("reloaded the settings, and applied the change of %s", strings.Join(changed, ", "))
	} else {
		r.sayf("reloaded the settings")
	}
}

func (r *reloader) read() (*nodeSettings, error) {
	// A pipe would block, or seem empty and so put every setting back to its default.
	for _, path := range []string{r.started.flags.config, r.latest.flags.secretFile} {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%q is no plain file, so it cannot be read twice; restart the node instead", path)
		}
	}
	return readSettingsAgain(r.env, r.cmd)
}
