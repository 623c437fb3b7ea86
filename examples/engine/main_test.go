package main

import (
	"slices"
	"strings"
	"testing"
)

func TestEngineSubscribesToWhatIsAdvertised(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	// A notification and a topic's message reach the mailbox in either order.
	got := strings.Split(strings.TrimSpace(out.String()), "\n")
	slices.Sort(got[1:])
	if want := []string{"advert: boiler", "alert: boiler: pressure high", "subscribed: boiler"}; !slices.Equal(got, want) {
		t.Errorf("printed %q, want %q", got, want)
	}
}
