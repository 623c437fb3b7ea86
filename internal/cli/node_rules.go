package cli

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/pflag"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/cli/settings"
	"github.com/hearsay/hearsay/internal/protocol/rules"
)

// readRules reads and checks the [[topics]] tables of the config file at path. Each key is read as the node's flag of that name is.
func readRules(path string, tables []settings.Table) ([]engine.Rule, error) {
	list := make([]engine.Rule, len(tables))
	for i, table := range tables {
		r, keys := &list[i], &pflag.FlagSet{}
		keys.StringVar(&r.Match, "match", "", "")
		keys.BoolVar(&r.Archive, "archive", false, "")
		keys.Var(waitFlag(&r.RetainAge), "retain-age", "")
		keys.Var(sizeFlag(&r.RetainBytes), "retain-bytes", "")
		keys.Var(countFlag(&r.RetainEvents), "retain-events", "")
		keys.Var(waitFlag(&r.GapAfter), "gap-after", "")
		keys.Var(countFlag(&r.Copies), "copies", "")
		if err := table.Fill(keys); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, rules.Label(i, table.Text("match")), err)
		}
	}
	if err := new(rules.Set).Add(list...); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}

// rulesChange says how two lists of rules differ. A rule is known by its match.
func rulesChange(before, after []engine.Rule) string {
	added, changed := 0, 0
	for _, r := range after {
		if i := slices.IndexFunc(before, func(old engine.Rule) bool { return old.Match == r.Match }); i < 0 {
			added++
		} else if !reflect.DeepEqual(before[i], r) {
			changed++
		}
	}
	return fmt.Sprintf("rules: %d now; %d added, %d changed, %d removed", len(after), added, changed, len(before)+added-len(after))
}
