package wire

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// A Lane is the frames that must keep their order on a link. Lanes take turns, by bytes.
type Lane struct {
	kind laneKind
	// Topic is zero unless the lane is that of a topic's feed.
	Topic identity.Topic
	// flow tells the lanes of routed frames apart, by their ends.
	flow [16]byte
}

type laneKind uint8

const (
	requestLane laneKind = iota
	topicLane
	advertLane
	messageLane
	fetchLane
	pageLane
)

// AdvertLane carries adverts, and the frames that reconcile them.
var AdvertLane = Lane{kind: advertLane}

// TopicLane carries what a parent says of a topic.
func TopicLane(topic identity.Topic) Lane { return Lane{kind: topicLane, Topic: topic} }

// LaneOf returns the lane of a frame.
func LaneOf(frame Frame) Lane {
	switch f := frame.(type) {
	case *Entry:
		return TopicLane(f.Run.Topic)
	case *Arriving:
		return TopicLane(f.Topic)
	case *Heads:
		return TopicLane(f.Topic)
	case *Cut:
		return TopicLane(f.Topic)
	case *SubscribeAck:
		return TopicLane(f.Topic)
	case *UnsubscribeAck:
		return TopicLane(f.Topic)
	case *messages.Fork:
		return TopicLane(f.Run.Topic)
	case *Routed:
		return f.lane()
	case *Ping:
		if f.Synced {
			return AdvertLane
		}
	case *Offer, *Want, *Digest, Advert:
		return AdvertLane
	}
	return Lane{kind: requestLane}
}

func (r *Routed) lane() Lane {
	lane := Lane{kind: messageLane}
	copy(lane.flow[:8], r.Path[0][:])
	copy(lane.flow[8:], r.Path[len(r.Path)-1][:])
	switch body := r.Body.(type) {
	case *Fetch, *ReceiptRequest, *Receipt: // small, and not to wait behind pages
		lane.kind = fetchLane
	case *Page:
		lane.kind = pageLane
	case Sealed:
		if lane.kind = fetchLane; body.Page {
			lane.kind = pageLane
		}
	}
	return lane
}
