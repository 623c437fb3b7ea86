// Package packet reads what clients of MQTT 3.1.1 and 5 send, and writes what a server sends. It keeps no state.
//
// A packet is read in two steps, so that the caller can bound its size before any memory is taken: ReadHeader, and
// then Decode on the body. Decode refuses whatever the standard calls malformed, and allocates in proportion to the body.
//
// Eclipse Paho's codec does not serve here. It has no 3.1.1, allocates whatever length a packet claims, checks
// neither flags nor text, and writes one subscription identifier at most. The tests hold this package to it.
package packet

import "fmt"

// Version is a protocol level.
type Version byte

// The versions that are spoken.
const (
	V311 Version = 4
	V5   Version = 5
)

// Type is the kind of a packet.
type Type byte

// The types of packet.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
)

// Code is a reason code of MQTT 5. From 0x80 on it is a failure.
type Code byte

// The reason codes that are used.
const (
	Success             Code = 0x00
	NoSubscription      Code = 0x11
	Unspecified         Code = 0x80
	Malformed           Code = 0x81
	ProtocolError       Code = 0x82
	ServerRefuses       Code = 0x83
	UnsupportedVersion  Code = 0x84
	BadClientID         Code = 0x85
	BadPassword         Code = 0x86
	NotAuthorized       Code = 0x87
	Unavailable         Code = 0x88
	ShuttingDown        Code = 0x8b
	BadAuthentication   Code = 0x8c
	KeepAliveTimeout    Code = 0x8d
	TakenOver           Code = 0x8e
	BadFilter           Code = 0x8f
	BadName             Code = 0x90
	UnknownPacketID     Code = 0x92
	ReceiveMaximum      Code = 0x93
	BadTopicAlias       Code = 0x94
	TooLarge            Code = 0x95
	QuotaExceeded       Code = 0x97
	AdministrativeClose Code = 0x98
)

// Failed reports whether the code is that of a failure.
func (c Code) Failed() bool { return c >= Unspecified }

// Error is a refusal, with the code that tells a client of it.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Errorf returns an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// Connect starts a connection.
type Connect struct {
	Version    Version
	ClientID   string
	CleanStart bool
	KeepAlive  uint16
	Password   string
	Properties Properties
	// Will is nil if there is none.
	Will *Publish
}

// Publish is a message, in either direction.
type Publish struct {
	Name        string
	Payload     []byte
	QoS         byte
	Retain, Dup bool
	ID          uint16
	Properties  Properties
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type   Type
	ID     uint16
	Code   Code
	Reason string
}

// Subscribe asks for one subscription or more.
type Subscribe struct {
	ID       uint16
	Requests []Request
	// SubscriptionID is 0 if there is none.
	SubscriptionID uint32
}

// Request is one filter of a Subscribe, with its options.
type Request struct {
	Filter                     string
	QoS                        byte
	NoLocal, RetainAsPublished bool
	RetainHandling             byte
}

// The values of RetainHandling.
const (
	SendRetained = iota
	SendRetainedIfNew
	SendNoRetained
)

// Unsubscribe ends subscriptions.
type Unsubscribe struct {
	ID      uint16
	Filters []string
}

// Ping is a PINGREQ.
type Ping struct{}

// Disconnect is a client's last packet.
type Disconnect struct {
	Code Code
	// SessionExpiry is nil if it stays as it was.
	SessionExpiry *uint32
}

// Connack answers a Connect.
type Connack struct {
	SessionPresent bool
	Code           Code
	Properties     Properties
}
