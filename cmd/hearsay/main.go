// Command hearsay runs a peer-to-peer publish and subscribe node, and talks to one.
package main

import (
	"os"

	"github.com/hearsay/hearsay/internal/cli"
)

// version is set for a release with -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(cli.Main(version)) }
