package wire

import (
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

// These functions return the same values as the Parse functions of package messages, but skip verification.

// LoadRun decodes a run that was verified before it was stored, and does not verify it again.
func LoadRun(raw []byte) (*messages.Run, error) {
	h, layout, err := record.DecodeRun[messages.Ref](raw, nil)
	if err != nil {
		return nil, err
	}
	run := &messages.Run{RunHeader: messages.RunHeader{Topic: h.Topic, Prev: h.Prev, Time: h.Time, Deps: h.Deps, Seen: h.Seen}}
	record.SetPart(&run.RunHeader, h.Shared)
	record.SetPart(run, layout)
	return run, nil
}

func loadTopicAdvert(signed *pb.Signed) (*messages.TopicAdvert, error) {
	body, err := record.OpenTopicAdvert(signed)
	if err != nil {
		return nil, err
	}
	var f record.Fields
	a := &messages.TopicAdvert{
		Topic: f.Topic(body.Topic), Name: body.Name, Tags: body.Tags,
		Publisher: f.OptionalKey("publisher", body.Publisher), Created: record.FromNanos(body.Created),
		Version: body.Version, State: messages.AdvertState(body.State), LastSeq: body.LastSeq, Private: body.Private, Sig: f.Signature(signed.GetSig()),
	}
	record.SetPart(a, pb.Marshal(&pb.Advert{Kind: &pb.Advert_Topic{Topic: record.Bare(signed)}}))
	return a, f.Err
}

func loadEngineAdvert(signed *pb.Signed) (*messages.EngineAdvert, error) {
	var body pb.EngineAdvert
	if err := record.EngineAdvert.Open(signed, record.MaxSmallBytes, &body); err != nil {
		return nil, err
	}
	var f record.Fields
	a := &messages.EngineAdvert{
		Engine: f.Key("engine", body.Engine), Node: f.OptionalKey("node", body.Node),
		Version: body.Version, Created: record.FromNanos(body.Created), Sig: f.Signature(signed.GetSig()),
	}
	record.SetPart(a, pb.Marshal(&pb.Advert{Kind: &pb.Advert_Engine{Engine: record.Bare(signed)}}))
	return a, f.Err
}
