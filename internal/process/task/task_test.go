package task

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestStopEndsTicksAndWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ticks, ended := 0, false
		stop := Start(t.Context(), func(ctx context.Context) {
			for range Ticks(ctx, time.Second) {
				ticks++
			}
			time.Sleep(time.Minute)
			ended = true
		})
		time.Sleep(3500 * time.Millisecond)
		stop()
		stop()
		if ticks != 3 || !ended {
			t.Errorf("%d ticks, ended %v; want 3 and true", ticks, ended)
		}
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		if !Sleep(ctx, 0) || !Sleep(ctx, time.Second) || Sleep(ctx, time.Hour) || Sleep(ctx, 0) {
			t.Error("Sleep misreported whether its context was live")
		}
		if took := time.Since(began); took != time.Minute {
			t.Errorf("slept for %v, want a minute", took)
		}
	})
}

func TestGroupWaitsForCallsAndStartsNothingAfterStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGroup(), time.Now()
		g.Go(func() { <-g.Context().Done() })
		if !g.Enter() {
			t.Fatal("a new group refused a call")
		}
		time.AfterFunc(time.Second, g.Leave)
		g.Stop()
		g.Go(func() { t.Error("a goroutine started after Stop") })
		if g.Enter() {
			t.Fatal("a call entered after Stop")
		}
		g.Wait()
		if took := time.Since(began); took != time.Second {
			t.Errorf("waited for %v, want a second", took)
		}
	})
}

func TestRaisesCountAsOne(t *testing.T) {
	s := NewSignal()
	s.Raise()
	s.Raise()
	if len(s) != 1 {
		t.Errorf("%d wake-ups are pending, want 1", len(s))
	}
}
