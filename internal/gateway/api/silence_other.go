//go:build !linux

package api

import (
	"errors"
	"net"
	"time"
)

// Other systems notice a silent machine by their own timeouts.

func retryEvery(*net.TCPConn, time.Duration) {}

func unansweredFor(*net.TCPConn) (time.Duration, error) { return 0, errors.ErrUnsupported }
