package mqtt

import (
	"context"
	"errors"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/access/token"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
)

// errLeft ends a connection that the client has closed, with or without a DISCONNECT.
var errLeft = errors.New("the client has gone")

func tooSlow(format string, args ...any) error {
	return packet.Errorf(packet.AdministrativeClose, "the client is too slow: "+format+"; have it keep up, or use smaller messages", args...)
}

// refusalOf returns what a client is told of an error.
func refusalOf(err error) *packet.Error {
	if refusal, ok := errors.AsType[*packet.Error](err); ok {
		return refusal
	}
	code := packet.Unspecified
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, hearsay.ErrClosed):
		return packet.Errorf(packet.ShuttingDown, "the node is stopping; connect again later")
	case errors.Is(err, token.ErrWrongSecret):
		code = packet.BadPassword
	case errors.Is(err, token.ErrOutOfScope), errors.Is(err, token.ErrRevoked), errors.Is(err, token.ErrExpired):
		code = packet.NotAuthorized
	case errors.Is(err, hearsay.ErrLimit), errors.Is(err, hearsay.ErrDiskFull), errors.Is(err, hearsay.ErrTooLarge):
		code = packet.QuotaExceeded
	}
	return &packet.Error{Code: code, Reason: err.Error()}
}

// causes are the labels under which dropped connections are counted.
var causes = []string{"keep_alive", "limit", "malformed", "node_error", "slow", "taken_over", "too_large", "unauthorized"}

func causeOf(code packet.Code) string {
	switch code {
	case packet.KeepAliveTimeout:
		return "keep_alive"
	case packet.QuotaExceeded, packet.ReceiveMaximum:
		return "limit"
	case packet.Unspecified:
		return "node_error"
	case packet.AdministrativeClose:
		return "slow"
	case packet.TakenOver:
		return "taken_over"
	case packet.TooLarge:
		return "too_large"
	case packet.BadPassword, packet.NotAuthorized, packet.BadAuthentication:
		return "unauthorized"
	default:
		return "malformed"
	}
}
