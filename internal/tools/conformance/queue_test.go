package conformance

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/local/match"
)

const queueKey = 1<<63 | 7

func queueVectors() []vector {
	key := func(name string, patterns []string, publishers ...[]byte) object {
		return object{"kind": "key", "name": name, "patterns": append([]string{}, patterns...), "publishers": each(publishers, packed)}
	}
	keyHash := func(key string) object { return object{"kind": "hash", "key": key} }
	rank := func(topic []byte, queue uint64, nodes ...[]byte) object {
		return object{"kind": "rank", "topic": packed(topic), "queue": decimal(queue), "nodes": each(nodes, packed)}
	}
	advert := func(keys ...[]byte) object {
		return object{"kind": "advert", "bytes": packed(nodeAdvert(nodeA, func(a *pb.NodeAdvert) { a.Protocol, a.Queues = 2, join(keys...) }))}
	}
	mail := func(topic, note []byte, beside ...[]byte) object {
		return object{"kind": "mail", "bytes": packed(join(pb.Marshal(&pb.Fetch{Topic: topic, Id: queueKey, Queue: &pb.QueueMail{Note: note}}), join(beside...)))}
	}
	nodes := [][]byte{nodeA.public, nodeB.public, alice.public, bob.public}
	return []vector{
		valid("a queue of all events", key("billing", nil)),
		valid("a name that is not in NFC", key("cafe\u0301", nil)),
		valid("a queue of one key", key("billing", []string{"eu"})),
		valid("patterns out of order, twice, and not in NFC", key("billing", []string{"us.>", "cafe\u0301.*", "us.>", "caf\u00e9.*"})),
		valid("patterns whose order in UTF-16 is another", key("billing", []string{"\U0001f600", "\uff21"})),
		valid("publishers, one of them twice", key("billing", nil, alice.public, bob.public, alice.public)),
		valid("patterns and publishers", key("billing", []string{"eu", "us"}, bob.public, alice.public)),

		valid("the hash of no key", keyHash("")),
		valid("the hash of one letter", keyHash("a")),
		valid("the hash of a key beyond ASCII", keyHash("caf\u00e9.42")),

		valid("four members", rank(chat, queueKey, nodes...)),
		valid("those of another queue", rank(chat, 1, nodes...)),
		valid("those on an owned topic", rank(owned, queueKey, nodes...)),
		valid("members of the same rank", rank(chat, queueKey, join(nodeA.public[:31], []byte{2}), join(nodeA.public[:31], []byte{1}))),

		valid("an advert with no queues", advert()),
		valid("an advert with queues, and one twice", advert(be64(0xff), be64(0xff), be64(queueKey))),
		valid("the most queues", advert(make([]byte, 8*512))),
		valid("too many queues, which count as none", advert(make([]byte, 8*513))),
		valid("queues out of order, which count as none", advert(be64(queueKey), be64(0xff))),
		valid("part of a queue, so that all count as none", advert(be64(1), []byte{2})),

		valid("mail with a note", mail(chat, noteWith(&pb.QueueNote{}))),
		valid("mail with no note", mail(chat, nil)),
		valid("mail with a note that does not parse", mail(chat, []byte{0xff})),
		valid("mail beside a range that breaks its rule", mail(chat, nil, pb.Marshal(&pb.Fetch{Ranges: []*pb.Fetch_Range{{Until: 1}}}))),
		invalid("mail with no topic", "encoding.sizes", "topic", mail(nil, nil)),
		invalid("mail beside an empty request for a receipt", "encoding.sizes", "key", mail(chat, nil, field(12, nil))),
		invalid("mail beside a request for values with a long after", "values.position", "no place", mail(chat, nil, valuesFetch(&pb.ValuesRequest{After: filler(513)}))),
	}
}

func (o object) number(name string) uint64 { return must(strconv.ParseUint(o.text(name), 10, 64)) }

func judgeQueue(in object) (object, error) {
	switch in.text("kind") {
	case "key":
		publishers := each(in["publishers"].([]string), func(text string) identity.Engine { return identity.Engine(unpacked(text)) })
		return object{"queue": decimal(work.KeyOf(in.text("name"), must(match.NewKeys(in["patterns"].([]string))), must(match.NewPublishers(publishers))))}, nil
	case "hash":
		return object{"hash": decimal(work.HashKey(in.text("key")))}, nil
	case "rank":
		return object{"members": ranked(in.bytes("topic"), in.number("queue"), each(in["nodes"].([]string), unpacked))}, nil
	case "advert":
		advert, err := wire.ParseAdvert(in.bytes("bytes"), nil)
		if err != nil {
			return nil, err
		}
		keys := advert.(*wire.NodeAdvert).Queues
		return object{"count": decimal(len(keys)), "queues": each(keys[:min(len(keys), 3)], func(key wire.QueueKey) string { return decimal(key) })}, nil
	}
	parsed, err := parseFrame("routed", &pb.Routed{Path: [][]byte{nodeA.public, nodeB.public}, Kind: &pb.Routed_Fetch{Fetch: in.bytes("bytes")}})
	if err != nil {
		return nil, err
	}
	mail := parsed.(*wire.Routed).Body.(*wire.QueueMail)
	return object{"topic": topicOut(mail.Topic), "queue": decimal(mail.Queue), "note": hex.EncodeToString(mail.Note)}, nil
}

// ranked follows the spec's formula. Package workqueue keeps its own to itself, and a test there holds it to these vectors.
func ranked(topic []byte, queue uint64, nodes [][]byte) []object {
	const factor = 0x9e3779b97f4a7c15
	rank := func(node []byte) uint64 {
		return ((binary.BigEndian.Uint64(node) * factor) ^ binary.BigEndian.Uint64(topic[1:]) ^ queue) * factor
	}
	slices.SortFunc(nodes, func(a, b []byte) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), bytes.Compare(a, b)) })
	return each(nodes, func(node []byte) object { return object{"node": hex.EncodeToString(node), "rank": decimal(rank(node))} })
}

// noteWith gives a note its session and number.
func noteWith(p *pb.QueueNote) []byte {
	p.Session, p.Number = 1<<63|1, 2
	return pb.Marshal(p)
}

func noteVectors() []vector {
	note := func(p *pb.QueueNote) object { return input(noteWith(p)) }
	done := func(list ...*pb.Covered) object { return note(&pb.QueueNote{Done: list}) }
	singles := func(publisher signer, count uint64) *pb.Covered {
		var bounds []uint64
		for i := range count {
			bounds = append(bounds, 2*i+1, 2*i+1)
		}
		return coveredOf(publisher.public, bounds...)
	}
	tries := func(list ...*pb.Tries) object { return note(&pb.QueueNote{Tries: list}) }
	manyTries := func(count int) object {
		return tries(slices.Repeat([]*pb.Tries{{Publisher: bytes.Repeat([]byte{1}, 32), Seq: 1}}, count)...)
	}
	jobs := func(count int) *pb.Jobs {
		return &pb.Jobs{Publishers: [][]byte{alice.public}, Publisher: make([]uint32, count), Seq: slices.Repeat([]uint64{1}, count)}
	}
	report := func(r *pb.QueueReport) object { return note(&pb.QueueNote{Report: r}) }
	offer := func(edit func(*pb.Jobs)) object {
		list := jobs(2)
		edit(list)
		return report(&pb.QueueReport{Offer: list})
	}
	ruling := func(examined uint32, granted ...uint32) object {
		return note(&pb.QueueNote{Ruling: &pb.QueueRuling{Examined: examined, Granted: granted}})
	}
	// sealed is for node B, from node A, and was sealed with that associated data.
	sealed := func(plain []byte, from, to signer, queue uint64) object {
		bound := join([]byte("hearsay/1/private-queue-note\x00"), ownerKey.public, from.public, to.public, be64(queue))
		return object{"bytes": packed(seal(plain, bound)), "invitation": invitation(ownerKey), "from": packed(nodeA.public), "to": packed(nodeB.public), "queue": decimal(uint64(queueKey))}
	}
	news := noteWith(&pb.QueueNote{
		More: true, Done: []*pb.Covered{coveredOf(alice.public, 1, 3, 6, 9), coveredOf(bob.public, 1, 1)},
		Tries: []*pb.Tries{{Publisher: alice.public, Seq: 4, Version: 3, Failed: 2, Proven: true, Alone: 1, Reason: []byte("no such account"), Wait: 5e9}},
	})
	unsealed := sealed(nil, nodeA, nodeB, queueKey)
	unsealed["bytes"] = packed(news)
	return []vector{
		valid("only a session and a number", note(&pb.QueueNote{})),
		valid("an answer that wants one", note(&pb.QueueNote{YourSession: math.MaxUint64, YourNumber: 9, WantsAnswer: true})),
		valid("an unknown field", input(join(noteWith(&pb.QueueNote{}), field(99, filler(3))))),
		invalid("a note cut short", "encoding.protobuf", "wire-format", input(news[:20])),
		invalid("no session", "note.number", "no session", input(pb.Marshal(&pb.QueueNote{Number: 1}))),
		invalid("no number", "note.number", "no session or number", input(pb.Marshal(&pb.QueueNote{Session: 1}))),

		valid("news, and more to come", input(news)),
		valid("the most ranges", done(singles(alice, 511), singles(bob, 1))),
		valid("publishers twice, of which the last stands", done(singles(alice, 512), singles(bob, 1), coveredOf(alice.public, 7, math.MaxInt64), coveredOf(bob.public))),
		invalid("too many ranges in all", "note.news", "past a limit", done(singles(alice, 511), singles(bob, 2))),
		invalid("ranges that touch", "covered.ranges", "ranges of seq", done(coveredOf(alice.public, 1, 3, 4, 9))),
		invalid("done jobs of no publisher", "encoding.sizes", "key", done(coveredOf(nil, 1, 1))),

		valid("the most tries, all of one job", manyTries(512)),
		valid("a job twice, of which the last stands", tries(&pb.Tries{Publisher: bob.public, Seq: 1, Version: 2}, &pb.Tries{Publisher: bob.public, Seq: 1, Version: 1})),
		valid("tries with every number at its highest", tries(&pb.Tries{
			Publisher: alice.public, Seq: math.MaxInt64, Version: math.MaxUint64, Failed: math.MaxUint32, Alone: math.MaxUint32, Wait: math.MaxInt64,
		})),
		valid("a wait below 0", tries(&pb.Tries{Publisher: alice.public, Seq: 1, Wait: -1})),
		valid("a reason that is cut within a character", tries(&pb.Tries{Publisher: alice.public, Seq: 1, Reason: join(filler(199), []byte("\u00e9x"))})),
		valid("a reason that is not all UTF-8", tries(&pb.Tries{Publisher: alice.public, Seq: 1, Reason: []byte("a\xff\xe2\x82\ufffd\xed\xa0\x80b")})),
		invalid("too many tries", "note.news", "past a limit", manyTries(513)),
		invalid("tries of seq 0", "note.news", "range", tries(&pb.Tries{Publisher: alice.public})),
		invalid("tries of seq 2^63", "note.news", "range", tries(&pb.Tries{Publisher: alice.public, Seq: 1 << 63})),
		invalid("tries of no publisher", "encoding.sizes", "key", tries(&pb.Tries{Seq: 1})),

		valid("an empty report", report(&pb.QueueReport{})),
		valid("a report", report(&pb.QueueReport{Held: jobs(1), Want: 2, Working: true, Idle: true, Offer: &pb.Jobs{
			Publishers: [][]byte{bob.public, alice.public}, Publisher: []uint32{0, 1, 0}, Seq: []uint64{5, 2, 6}, Key: []uint64{0, math.MaxUint64, 7},
		}})),
		valid("the most jobs, and the highest want", report(&pb.QueueReport{Held: jobs(8192), Offer: jobs(4096), Want: math.MaxUint32})),
		valid("a short publisher that no job names", offer(func(j *pb.Jobs) { j.Publishers = append(j.Publishers, filler(3)) })),
		invalid("too many held", "note.jobs", "past a limit", report(&pb.QueueReport{Held: jobs(8193)})),
		invalid("too many offered", "note.jobs", "past a limit", report(&pb.QueueReport{Offer: jobs(4097)})),
		invalid("a job with no publisher", "note.jobs", "index", offer(func(j *pb.Jobs) { j.Publisher = j.Publisher[:1] })),
		invalid("a key for only one of two jobs", "note.jobs", "index", offer(func(j *pb.Jobs) { j.Key = []uint64{7} })),
		invalid("an index beyond the publishers", "note.jobs", "index", offer(func(j *pb.Jobs) { j.Publisher[1] = 1 })),
		invalid("a job with a short publisher", "encoding.sizes", "key", offer(func(j *pb.Jobs) { j.Publishers[0] = filler(31) })),

		valid("a report that seeks and lacks", report(&pb.QueueReport{Seeks: []*pb.Covered{singles(alice, 512)}, Lacks: []*pb.Covered{singles(bob, 2)}})),
		invalid("too many ranges that it seeks", "note.news", "past a limit", report(&pb.QueueReport{Seeks: []*pb.Covered{singles(alice, 513)}})),
		valid("a ruling on missing jobs", note(&pb.QueueNote{Ruling: &pb.QueueRuling{Sought: []*pb.Covered{singles(alice, 2)}, Lost: []*pb.Covered{singles(bob, 1)}}})),
		invalid("lost ranges that touch", "covered.ranges", "ranges of seq", note(&pb.QueueNote{Ruling: &pb.QueueRuling{Lost: []*pb.Covered{coveredOf(alice.public, 1, 3, 4, 9)}}})),

		valid("an empty ruling", ruling(0)),
		valid("a ruling", note(&pb.QueueNote{Ruling: &pb.QueueRuling{Examined: 3, Granted: []uint32{0, 2}, Share: 1, Shares: 4, OthersWork: true}})),
		valid("the highest examined, and the last index", ruling(math.MaxUint32, 4095)),
		invalid("a job granted twice", "note.granted", "index", ruling(3, 1, 1)),
		invalid("a job granted and not examined", "note.granted", "index", ruling(3, 3)),
		invalid("an index beyond any offer", "note.granted", "index", ruling(math.MaxUint32, 4096)),

		valid("a sealed note", sealed(news, nodeA, nodeB, queueKey)),
		invalid("sealed by another node", "note.sealed", "does not open", sealed(news, alice, nodeB, queueKey)),
		invalid("sealed for another node", "note.sealed", "does not open", sealed(news, nodeA, alice, queueKey)),
		invalid("sealed for the other way", "note.sealed", "does not open", sealed(news, nodeB, nodeA, queueKey)),
		invalid("sealed for another queue", "note.sealed", "does not open", sealed(news, nodeA, nodeB, 7)),
		invalid("not sealed, on a private topic", "note.sealed", "does not open", unsealed),
		invalid("a sealed note with no number", "note.number", "no session or number", sealed(pb.Marshal(&pb.QueueNote{Session: 1}), nodeA, nodeB, queueKey)),
	}
}

func judgeNote(in object) (object, error) {
	raw := in.bytes("bytes")
	if in["invitation"] != nil {
		raw = must(private.Parse(in.text("invitation"))).OpenNote(identity.Node(in.bytes("from")), identity.Node(in.bytes("to")), in.number("queue"), raw)
		if len(raw) == 0 {
			return nil, errors.New("it does not open")
		}
	}
	n, err := work.ParseNote(raw, 0)
	if err != nil {
		return nil, err
	}
	out := object{
		"session": decimal(n.Session), "number": decimal(n.Number), "your_session": decimal(n.YourSession), "your_number": decimal(n.YourNumber),
		"wants_answer": n.WantsAnswer, "more": n.More, "report": "", "ruling": "",
		"done": jobsOut(n.Done),
		"tries": each(slices.SortedFunc(maps.Keys(n.Tries), work.Compare), func(job work.Ref) object {
			t := n.Tries[job]
			return object{
				"publisher": hex32(job.Publisher), "seq": decimal(job.Seq), "version": decimal(t.Version), "failed": decimal(t.Failed),
				"proven": t.Proven, "alone": decimal(t.Alone), "reason": t.Reason, "wait": decimal(t.NotBefore),
			}
		}),
	}
	if r := n.Report; r != nil {
		out["report"] = object{
			"held": abridged(r.Held, lockOut), "offer": abridged(r.Offer, lockOut), "want": decimal(r.Want), "working": r.Working, "idle": r.Idle,
			"seeks": jobsOut(r.Seeks), "lacks": jobsOut(r.Lacks),
		}
	}
	if r := n.Ruling; r != nil {
		out["ruling"] = object{
			"examined": decimal(r.Examined), "granted": each(r.Granted, func(index uint32) string { return decimal(index) }),
			"share": decimal(r.Share), "shares": decimal(r.Shares), "others_work": r.OthersWork, "sought": jobsOut(r.Sought), "lost": jobsOut(r.Lost),
		}
	}
	return out, nil
}

func jobsOut(jobs work.Set) []object {
	return each(jobs.Publishers(), func(publisher identity.Engine) object {
		return object{"publisher": hex32(publisher), "seqs": abridged(jobs[publisher], rangeOut)}
	})
}

func abridged[T any](list []T, convert func(T) object) object {
	return object{"count": decimal(len(list)), "items": each(list[:min(len(list), 3)], convert)}
}

func lockOut(l work.Lock) object {
	return object{"publisher": hex32(l.Publisher), "seq": decimal(l.Seq), "key": decimal(l.Key)}
}
