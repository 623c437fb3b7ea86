package openfiles

import "testing"

func TestSharesFitTheLimit(t *testing.T) {
	for limit := Least; limit <= Enough; limit++ {
		if s := divide(limit); s.Store+s.Peers+s.Metrics+s.API+unshared > limit || s.Store < leastStore || min(s.Peers, s.Metrics, s.API) < 1 {
			t.Fatalf("got %+v", s)
		}
	}
	if got, want := divide(Enough), (Shares{Enough, MostStore, MostPeers, MostMetrics, MostAPI}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
