package playground

import (
	"context"
	"time"
)

// linkChange makes a fault on a link. With none, it heals the link.
type linkChange struct {
	A             string        `json:"a"`
	B             string        `json:"b"`
	Cut           bool          `json:"cut"`
	BitsPerSecond int64         `json:"bits_per_second"`
	FlapEvery     time.Duration `json:"flap_every_ns"`
}

func (p *Playground) setLink(_ context.Context, want linkChange) error {
	switch {
	case want.Cut:
		return p.network.Cut(want.A, want.B)
	case want.BitsPerSecond != 0:
		return p.network.Throttle(want.A, want.B, want.BitsPerSecond)
	case want.FlapEvery != 0:
		return p.network.Flap(want.A, want.B, want.FlapEvery)
	}
	return p.network.Heal(want.A, want.B)
}
