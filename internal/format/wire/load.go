package wire

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"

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
	return runOf(&h, layout), nil
}

func runOf(h *record.Header[messages.Ref], layout record.Layout) *messages.Run {
	run := &messages.Run{RunHeader: messages.RunHeader{Topic: h.Topic, Prev: h.Prev, Time: h.Time, Deps: h.Deps, Seen: h.Seen}}
	record.SetPart(&run.RunHeader, h.Shared)
	record.SetPart(run, layout)
	return run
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

// LoadEvent decodes an event with that ID, which was verified before it was stored, and does not verify it again.
// The result has no Sig, and no Bytes.
func LoadEvent(raw []byte, id messages.ID) (*messages.Event, error) {
	var p pb.Event
	if err := record.Kind("event").Unmarshal(raw, &p); err != nil {
		return nil, err
	}
	h, err := record.DecodeHeader[messages.Ref](p.Header)
	if err != nil || int(p.Index) >= h.Count || p.Index > 0 && len(p.PrevId) != len(id) {
		return nil, cmp.Or(err, record.Malformed("an event's index does not fit its run"))
	}
	// The message takes from the header all that it does not state, so it is read as the first of a run of its own.
	h.Count, h.MessageID = 1, h.MessageID+uint64(p.Index)
	run := runOf(&h, record.Layout{Raw: protowire.AppendBytes([]byte{record.RunEventTag}, p.Body), Offsets: []uint32{0}})
	e := &messages.Event{Topic: h.Topic, Publisher: run.Publisher(), Seq: run.First() + uint64(p.Index), ID: id, Time: record.FromNanos(h.Time), Body: run.Message(0)}
	if p.Index == 0 {
		e.Deps, e.Seen = run.DepsOf(0), run.SeenOf(0)
	} else {
		e.Deps = []messages.Ref{{Publisher: e.Publisher, Seq: e.Seq - 1, ID: messages.ID(p.PrevId), Time: h.Time}}
	}
	return e, nil
}

// MayPut reports whether a run has a put or, on an owned topic, anything that could be one, encrypted.
func MayPut(run *messages.Run) bool { return record.PartOf(run).MayPut }
