package conformance

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/messages"
)

var carol = newSigner("carol")

// put is a version of a key, by default "price", in a run of its own. Its times count from noon.
type put struct {
	by              signer
	seq, generation uint64
	time, expiry    int64
	replaces        []put
	key, body       string
	deletes         bool
}

func (p put) attributes() []byte {
	named := each(p.replaces, func(r put) *pb.Put_Replaced {
		return &pb.Put_Replaced{Publisher: binary.BigEndian.Uint64(r.by.public), Seq: r.seq, Generation: r.generation}
	})
	return join(putField(p.generation, named...), keyField(cmp.Or(p.key, "price")))
}

func (p put) run(topic []byte, edits ...messageEdit) run {
	m := &pb.EngineMessage{Body: []byte(p.body), Attributes: p.attributes()}
	if p.deletes {
		m.Protocol = &pb.Protocol{Name: "hearsay/delete", Version: 1}
	}
	if p.expiry != 0 {
		m.Expiry = noon + p.expiry
	}
	return newRun(p.by, [][]byte{edited(m, edits...)}, func(h *pb.RunHeader) { h.Topic, h.First, h.Time = topic, p.seq, noon+p.time })
}

// version is what a page of the topic's values has for p.
func (p put) version(topic []byte, edits ...messageEdit) *pb.Versions_Version {
	v := &pb.Versions_Version{Event: p.run(topic, edits...).event(0)}
	if topic[0] == 1 {
		v.Grant = ownedAdvert(func(a *pb.TopicAdvert) { a.Publisher = p.by.public })
	}
	return v
}

// sealedBy seals a message that has no signature.
func sealedBy(publisher signer) messageEdit {
	return func(m *pb.EngineMessage) {
		bound := eventContext(publisher)
		m.Body = seal(sealedContent(m.Protocol.GetName(), byte(m.Protocol.GetVersion()), nil, string(m.Body)), bound)
		m.Protocol, m.Attributes = sealedProtocol(1), sealAttributes(m.Attributes, m.Body, bound)
	}
}

func rowVectors() []vector {
	versions := func(topic []byte, list ...*pb.Versions_Version) object {
		return object{
			"topic": packed(topic), "invitation": "", "now": decimal(noon + 100), "revocations": []string{},
			"writer": packed(alice.public), "bytes": packed(pb.Marshal(&pb.Versions{Versions: list})),
		}
	}
	on := func(topic []byte, puts ...put) object {
		return versions(topic, each(puts, func(p put) *pb.Versions_Version { return p.version(topic) })...)
	}
	of := func(puts ...put) object { return on(chat, puts...) }
	// Bob is revoked after his first event, at the time 50.
	revoked := func(puts ...put) object {
		in := on(owned, puts...)
		in["revocations"] = []string{packed(ownedAdvert(forBob, func(a *pb.TopicAdvert) { a.State, a.LastSeq, a.Created = pb.TopicAdvert_REVOKED, 1, noon+50 }))}
		return in
	}
	private := func(list ...*pb.Versions_Version) object {
		in := versions(owned, list...)
		in["invitation"] = invitation(ownerKey)
		return in
	}
	next := func(by signer, seq uint64, time int64, replaces ...put) put {
		p := put{by: by, seq: seq, generation: 1, time: time, replaces: replaces}
		for _, r := range replaces {
			p.generation = max(p.generation, r.generation+1)
		}
		return p
	}
	deleting := func(p put) put { p.deletes = true; return p }
	expiring := func(p put, at int64) put { p.expiry = at; return p }

	a1, b1, c1 := next(alice, 1, 1), next(bob, 1, 2), next(carol, 1, 3)
	b2, a5 := next(bob, 2, 4, a1), put{by: alice, seq: 5, generation: 2, time: 5}
	highest := put{by: bob, seq: 1, generation: math.MaxUint64, time: 9}
	var crowd []put
	for i := range int64(33) {
		crowd = append(crowd, next(newSigner(fmt.Sprint("writer ", i)), 1, 10+i))
	}
	changed := func(edit messageEdit) object { return versions(chat, a1.version(chat, edit)) }
	granted := func(grant []byte) object {
		return versions(owned, &pb.Versions_Version{Event: a1.version(owned).Event, Grant: grant})
	}
	batch := newRun(bob, [][]byte{field(12, b1.attributes()), field(9, []byte("no put")), field(12, b1.attributes())})
	return []vector{
		valid("no versions", of()),
		valid("one put", of(b1)),
		valid("one put twice", of(b1, b1)),
		valid("two keys", of(b1, put{by: bob, seq: 2, generation: 1, key: "apple"})),
		valid("a publisher's later put", of(a1, a5)),
		valid("two puts of one run, with one generation", versions(chat, &pb.Versions_Version{Event: batch.event(0)}, &pb.Versions_Version{Event: batch.event(2)})),
		valid("a publisher's later put, of a lower generation", of(a5, next(alice, 6, 6))),
		valid("a next put that must name the later seq of a loser", of(b2, next(bob, 3, 6))),
		valid("both sides of a fork", of(a1, put{by: alice, seq: 1, generation: 1, time: 1, body: "other"})),
		valid("a put that names another", of(a1, b2)),
		valid("a put from a clock that is behind", of(c1, next(bob, 1, -1000, c1))),
		valid("a put that names a later seq", of(a1, next(bob, 1, 6, a5))),
		valid("a put that names an earlier seq", of(a5, put{by: bob, seq: 1, generation: 3, time: 6, replaces: []put{a1}})),
		valid("a publisher named twice, where the higher seq counts", of(a5, next(bob, 1, 6, a5, a1))),
		valid("a put that names one of a higher generation", of(a5, put{by: bob, seq: 1, generation: 1, time: 6, replaces: []put{a5}})),
		valid("a chain of three publishers", of(c1, next(bob, 1, 4, c1), next(alice, 1, 5, next(bob, 1, 4, c1), c1))),
		valid("a conflict that the generation decides", of(b2, next(carol, 1, 99))),
		valid("a conflict that the time decides", of(a1, b1, c1)),
		valid("a conflict that the ID decides", of(a1, next(bob, 1, 1), next(carol, 1, 1))),
		valid("a conflict that is settled", of(a1, b1, next(carol, 1, 3, b1, a1))),
		valid("a deletion", of(a1, deleting(b2))),
		valid("a deletion in conflict with an older value", of(a1, deleting(b2), c1)),
		valid("a put after a deletion", of(deleting(b1), next(carol, 1, 3, b1))),
		valid("a put that expires just now", of(a1, expiring(b2, 100))),
		valid("a put that has yet to expire", of(a1, expiring(b2, 101))),
		valid("an expired put in conflict with an older value", of(expiring(b2, 99), c1)),
		valid("a deletion that has expired", of(expiring(deleting(b1), 99))),
		valid("the highest generation, replaced", of(highest, put{by: carol, seq: 1, generation: math.MaxUint64, replaces: []put{highest}})),
		valid("one generation, and a later seq named", of(a1, put{by: bob, seq: 1, generation: 1, replaces: []put{a5}})),
		valid("one generation, and each names the other", of(
			put{by: alice, seq: 1, generation: 1, replaces: []put{b1}}, put{by: bob, seq: 1, generation: 1, time: 1, replaces: []put{a1}})),
		valid("one generation, and only one names the other exactly", of(
			put{by: alice, seq: 1, generation: 1, replaces: []put{b1}}, put{by: bob, seq: 1, generation: 1, time: 1, replaces: []put{a5}})),
		valid("one generation, and each names a later seq of the other", of(
			put{by: alice, seq: 1, generation: 1, replaces: []put{b2}}, put{by: bob, seq: 1, generation: 1, time: 1, replaces: []put{a5}})),
		valid("33 concurrent puts", of(crowd...)),
		valid("a full list, and puts that it leaves out", of(next(bob, 1, 50, crowd[1:]...), crowd[0], next(carol, 1, 50), a5)),
		valid("a list one short of full", of(next(bob, 1, 50, crowd[2:]...), crowd[0])),

		valid("an owned topic", on(owned, a1, b2)),
		valid("a grant on a named topic, which is ignored", versions(chat, &pb.Versions_Version{Event: a1.version(chat).Event, Grant: filler(3)})),
		valid("a put that a revocation lets stand", revoked(b1)),
		valid("a revoked put", revoked(a1, b1, b2)),
		valid("a revoked deletion", revoked(deleting(b2))),
		valid("a revoked put that names one from the time of the revocation", revoked(next(carol, 1, 50), next(bob, 2, 60, c1))),
		valid("a revoked put that names one from after it", revoked(next(carol, 1, 51), next(bob, 2, 60, c1))),
		valid("a put after a revoked one", revoked(b2, next(carol, 1, 60, b2, a1))),
		valid("a private topic", private(a1.version(owned, sealedBy(alice)), deleting(b2).version(owned, sealedBy(bob)), c1.version(owned, sealedBy(carol)))),

		invalid("versions that do not parse", "encoding.protobuf", "cannot parse", func() object { in := of(); in["bytes"] = "0a05"; return in }()),
		invalid("a forged event", "signature", "bad signature", versions(chat, &pb.Versions_Version{Event: a1.run(chat).event(0, func(e *pb.Event) { e.Body = field(12, b2.attributes()) })})),
		invalid("another topic's put", "version.topic", "stands among", versions(chat, a1.version(owned))),
		invalid("no grant", "version.grant", "no advert", granted(nil)),
		invalid("another publisher's grant", "version.grant", "no advert", granted(ownedAdvert(forBob))),
		invalid("another topic's grant", "version.grant", "no advert", granted(chatAdvert())),
		invalid("a forged grant", "version.grant", "no advert", granted(topicAdvert(alice, pb.Marshal(&pb.TopicAdvert{Topic: owned, Publisher: alice.public})))),
		invalid("an event with only a key", "version.put", "no put", changed(func(m *pb.EngineMessage) { m.Attributes = keyField("price") })),
		invalid("a put with no key", "version.put", "no put", changed(func(m *pb.EngineMessage) { m.Attributes = putField(1) })),
		invalid("a put with a bad header", "version.put", "no put", changed(func(m *pb.EngineMessage) { m.Attributes = join(m.Attributes, headerFields("", "")) })),
		invalid("a generation of 0", "version.put", "no put", of(put{by: alice, seq: 1})),
		invalid("a put that names 33", "version.put", "no put", of(next(bob, 1, 50, crowd...))),
		invalid("a put whose event is too long", "version.put", "no put", versions(chat, &pb.Versions_Version{Event: join(a1.version(chat).Event, field(99, filler(value.MaxProofBytes)))})),
		invalid("a put in the clear on a private topic", "version.put", "no put", private(a1.version(owned))),
	}
}

func judgeRows(in object) (object, error) {
	var page pb.Versions
	if err := pb.Unmarshal(in.bytes("bytes"), &page); err != nil {
		return nil, err
	}
	rules := value.Rules{Now: time.Unix(0, must(strconv.ParseInt(in.text("now"), 10, 64))), Revoked: map[identity.Engine]*messages.TopicAdvert{}}
	for _, text := range in["revocations"].([]string) {
		advert := must(messages.ParseTopicAdvert(unpacked(text)))
		rules.Revoked[advert.Publisher] = advert
	}
	rows := map[string]value.Row{}
	for _, p := range page.Versions {
		v, err := value.Verify(must(identity.TopicFromBytes(in.bytes("topic"))), p, secretOf(in), map[string]*messages.TopicAdvert{})
		if err != nil {
			return nil, err
		}
		rows[v.Key], _ = rows[v.Key].With(rules, v)
	}
	return object{"rows": each(slices.Sorted(maps.Keys(rows)), func(key string) object {
		next := rows[key].NextPut(identity.Engine(in.bytes("writer")))
		return object{
			"key": key, "versions": each(rows[key].Versions, versionOut),
			"next": object{"generation": decimal(next.Generation), "replaces": each(next.Replaces, replacedOut)},
		}
	})}, nil
}

func versionOut(v *value.Version) object {
	return object{"publisher": hex32(v.Publisher), "seq": decimal(v.Seq), "id": hex32(v.ID), "state": cmp.Or(string(v.Gone), "value")}
}

func replacedOut(r *pb.Put_Replaced) object {
	return object{"publisher": decimal(r.Publisher), "seq": decimal(r.Seq), "generation": decimal(r.Generation)}
}

func TestTheVectorsGiveTheSameRowsInReverse(t *testing.T) {
	for _, v := range rowVectors() {
		want, err := judgeRows(v.In)
		if err != nil {
			continue
		}
		var page pb.Versions
		if err := pb.Unmarshal(v.In.bytes("bytes"), &page); err != nil {
			t.Fatal(err)
		}
		slices.Reverse(page.Versions)
		v.In["bytes"] = packed(pb.Marshal(&page))
		if got, err := judgeRows(v.In); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", v.Name, got, err, want)
		}
	}
}
