package inside

import (
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Positions are where a pattern goes on in each topic that it had read from. Package
// testnet resumes a pattern with them, since a durable reader cannot have a bound.
type Positions map[identity.Topic]messages.Position

type positionsKey struct{}

// WithPositions returns a context for Subscribe, whose exported options have no
// place for positions. Topics without one start where the options say.
func WithPositions(ctx context.Context, positions Positions) context.Context {
	return context.WithValue(ctx, positionsKey{}, positions)
}

// PositionsOf returns what WithPositions was given, or nil.
func PositionsOf(ctx context.Context) Positions {
	positions, _ := ctx.Value(positionsKey{}).(Positions)
	return positions
}
