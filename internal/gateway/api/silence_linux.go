package api

import (
	"cmp"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// retryEvery caps the pause between retransmissions, and between probes of a full window.
// Linux before 6.15 refuses, and lets that pause grow to two minutes.
func retryEvery(conn *net.TCPConn, pause time.Duration) {
	_ = withSocket(conn, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS, int(max(pause, time.Second).Milliseconds())) // it takes no less
	})
}

// unansweredFor returns how long the other machine has been silent, or 0 unless it has been asked in vain.
func unansweredFor(conn *net.TCPConn) (time.Duration, error) {
	var info *unix.TCPInfo
	err := withSocket(conn, func(fd int) (err error) {
		info, err = unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		return err
	})
	// Probes counts those of keep-alive and of a full window. The answer to a single try may be on its way.
	if err != nil || max(info.Retransmits, info.Probes) < 2 {
		return 0, err
	}
	return time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond, nil
}

func withSocket(conn *net.TCPConn, use func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return cmp.Or(closed, err)
}
