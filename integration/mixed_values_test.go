package integration

import (
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

func TestKeysAndValuesCrossARelayOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	a := startLineNode(t, binaryPath(t))
	old := a.extend(t, firstReleasePath(t), proxy.Shape{})
	a.run("put", "prices", "apple", "1", "--header", "by=ann")
	a.run("put", "prices", "pear", "2")
	a.run("del", "prices", "pear")
	a.run("pub", "prices", "3", "--key", "fig")
	old.read("prices", "1\n2\n\n3\n")

	c := old.extend(t, binaryPath(t), proxy.Shape{})
	c.awaitStatus("it sees a", func(s hearsay.Status) bool { return s.Nodes == 3 })
	sameLines(t, c.run("get", "prices", ">"), "apple\t1\n")
	realSays(t, c.run("sub", "prices", "--from", "start", "--key", "apple", "--count", "1", "--json"), `"key":"apple","headers":{"by":"ann"},"put":true,"data":"1"`)
	mixedLine{t: t}.wantNothingInvalid(a, old, c)
}
