package api

import (
	"net"
	"time"

	"github.com/hearsay/hearsay/internal/process/logging"
)

const (
	// silenceLimit is how long a client's machine may leave TCP unanswered.
	silenceLimit = 40 * time.Second
	// silenceChecks is how often a connection is looked at in that time.
	silenceChecks = 8
)

// DropSilent returns a listener whose connections are closed once the machine at the other
// end has stopped answering, which frees a durable reader for its replacement.
//
// Keep-alive alone takes 150 seconds, and is off while data waits to be sent or
// acknowledged: then the system takes a quarter of an hour. TCP_USER_TIMEOUT would also
// close the connection of a reader that is only slow, and so has let its window fill.
func DropSilent(l net.Listener) net.Listener { return silenceListener{l, silenceLimit} }

type silenceListener struct {
	net.Listener
	limit time.Duration
}

func (l silenceListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		retryEvery(tcp, l.limit/silenceChecks)
		l.watch(tcp)
	}
	return conn, err
}

// watch ends at its first look after conn has been closed.
func (l silenceListener) watch(conn *net.TCPConn) {
	time.AfterFunc(l.limit/silenceChecks, func() {
		switch silence, err := unansweredFor(conn); {
		case err != nil:
		case silence < l.limit:
			l.watch(conn)
		default:
			logging.Logger("api").Warn("closed an HTTP connection whose machine has stopped answering", "client", conn.RemoteAddr(), "silence", silence.Round(time.Second))
			_ = conn.SetLinger(0) // or the system goes on sending
			_ = conn.Close()
		}
	})
}
