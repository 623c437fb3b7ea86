package transport

import (
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// dropCounter counts the messages that GossipSub drops, which it tells only to a tracer.
type dropCounter struct{ inbound, outbound atomic.Uint64 }

func (d *dropCounter) DropRPC(rpc *pubsub.RPC, _ peer.ID) {
	d.outbound.Add(uint64(len(rpc.GetPublish())))
}

func (d *dropCounter) UndeliverableMessage(*pubsub.Message) { d.inbound.Add(1) }

func (d *dropCounter) RejectMessage(_ *pubsub.Message, reason string) {
	if reason == pubsub.RejectValidationQueueFull || reason == pubsub.RejectValidationThrottled {
		d.inbound.Add(1)
	}
}

func (*dropCounter) OnNewOutboundStream(peer.ID, protocol.ID)             {}
func (*dropCounter) OnClosedOutboundStream(peer.ID)                       {}
func (*dropCounter) Join(string)                                          {}
func (*dropCounter) Leave(string)                                         {}
func (*dropCounter) Graft(peer.ID, string)                                {}
func (*dropCounter) Prune(peer.ID, string)                                {}
func (*dropCounter) ValidateMessage(*pubsub.Message)                      {}
func (*dropCounter) DeliverMessage(*pubsub.Message)                       {}
func (*dropCounter) DuplicateMessage(*pubsub.Message)                     {}
func (*dropCounter) ThrottlePeer(peer.ID)                                 {}
func (*dropCounter) RecvRPC(*pubsub.RPC)                                  {}
func (*dropCounter) SendRPC(*pubsub.RPC, peer.ID)                         {}
func (*dropCounter) SendRPCCompleted(*pubsub.RPC, peer.ID, time.Duration) {}
