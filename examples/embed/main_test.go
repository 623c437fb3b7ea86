package main

import (
	"strings"
	"testing"
)

func TestLateNodeGetsEveryEvent(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	const want = "logs.disk #1: disk 80% full\nlogs.disk #2: disk 95% full\nlogs.disk #3: disk full\n"
	if out.String() != want {
		t.Errorf("printed\n%swant\n%s", &out, want)
	}
}
