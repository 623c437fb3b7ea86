//go:build unix

package cli

import (
	"strings"
	"testing"
)

func TestRestartCommandNeedsNoDirectoryOrVariable(t *testing.T) {
	t.Chdir("/")
	t.Setenv("HEARSAY_ALLOW", "one, two")
	t.Setenv("HEARSAY_NETWORK", "overruled")
	args := strings.Fields("bin/hearsay --dir=shop node --http 0 --discover --network shops --retain-bytes 1234567 --secret-file net.secret")
	want := `/bin/hearsay node --dir '/Ann'\''s shop' --http 127.0.0.1:8080 --discover=true --network shops --retain-bytes 1234567 ` +
		`--secret-file /net.secret --allow one --allow two`
	if got := restartCommand(args, "Ann's shop", "127.0.0.1:8080"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
