package integration

import (
	"context"
	"runtime/debug"
	"slices"
	"testing"
	"time"
)

// patience bounds every wait. Only a test that fails takes it.
const patience = 2 * time.Minute

func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// scale returns full, or less under the race detector, which makes everything ten times dearer.
func scale(full, underRace int) int {
	if racing() {
		return underRace
	}
	return full
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is noError for a call that also has a result.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
