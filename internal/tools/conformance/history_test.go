package conformance

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/storage/history"
)

func historyVectors() []vector {
	text := func(lines ...object) string {
		return strings.Join(each(lines, func(line object) string { return string(must(json.Marshal(line))) + "\n" }), "")
	}
	file := func(lines ...object) object { return object{"text": text(lines...)} }
	header := func(topic []byte, version int) object {
		return object{"type": "header", "format": "hearsay-history", "version": version, "topic": must(identity.TopicFromBytes(topic))}
	}
	advert := func(publisher signer, data []byte) object {
		return object{"type": "advert", "publisher": identity.Engine(publisher.public), "data": data}
	}
	line := func(r run) object {
		return object{
			"type": "run", "topic": must(identity.TopicFromBytes(r.fields.Topic)), "publisher": identity.Engine(r.fields.Publisher),
			"first": r.fields.First, "last": r.head.Last.Seq, "data": r.bytes(),
		}
	}
	gap := func(first, last int, proof *pb.Head) object {
		out := object{"type": "gap", "publisher": identity.Engine(alice.public), "first": first, "last": last}
		if proof != nil {
			out["head"] = object{
				"seq": proof.Last.Seq, "id": hex.EncodeToString(proof.Last.Id), "time": decimal(proof.Last.Time),
				"root": hex.EncodeToString(proof.Root), "sig": proof.Sig,
			}
		}
		return out
	}
	end := func(runs, events int) object { return object{"type": "end", "runs": runs, "events": events} }

	start, alices, bobs := header(chat, 1), advert(alice, chatAdvert()), advert(bob, chatAdvert(forBob))
	first := newRun(alice, payloads("one", "two"))
	second := newRun(alice, payloads("three"), after(first))
	answer := line(newRun(bob, payloads("answer"), func(h *pb.RunHeader) { h.Deps = []*pb.Ref{first.head.Last} }))
	mislabelled := line(first)
	mislabelled["last"] = 3
	revoked := advert(alice, ownedAdvert(func(a *pb.TopicAdvert) { a.State = pb.TopicAdvert_REVOKED }))

	valueLine := func(p put, v *pb.Versions_Version) object {
		out := object{"type": "value", "publisher": identity.Engine(p.by.public), "first": p.seq, "data": v.Event}
		if v.Grant != nil {
			out["grant"] = v.Grant
		}
		return out
	}
	covered := func(first, last uint64) object {
		return object{"type": "covered", "publisher": identity.Engine(alice.public), "first": first, "last": last}
	}
	table := func(topic []byte, values int, lines ...object) object {
		return file(slices.Concat([]object{header(topic, 2)}, lines, []object{{"type": "end", "values": values}})...)
	}
	price, rival := put{by: alice, seq: 1, generation: 1, body: "5"}, put{by: bob, seq: 7, generation: 1, deletes: true}
	priced := valueLine(price, price.version(chat))
	return []vector{
		valid("two publishers", file(start, alices, bobs, line(first), answer, line(second), end(3, 4))),
		valid("no events", file(start, alices, object{"type": "end"})),
		valid("a gap with its proof", file(start, alices, gap(1, 2, second.head), line(second), end(1, 1))),
		valid("a gap with none", file(start, bobs, gap(1, 2, nil), answer, end(1, 1))),
		valid("as an editor saved it", object{"text": "\ufeff" + strings.ReplaceAll(text(start, alices, line(first), end(1, 2)), "\n", "\r\n\r\n")}),
		valid("runs and values", file(header(chat, 2), alices, line(price.run(chat)), priced, valueLine(rival, rival.version(chat)), covered(1, 1),
			object{"type": "end", "runs": 1, "events": 1, "values": 2})),
		valid("values that have outlived their runs", table(chat, 1, priced, covered(1, 3), covered(6, 1<<62))),
		valid("version 2 with no values", file(header(chat, 2), alices, line(first), end(1, 2))),
		valid("a value with its grant", table(owned, 1, valueLine(price, price.version(owned)))),
		valid("a sealed value", table(owned, 1, valueLine(price, price.version(owned, sealedBy(alice))))),
		invalid("no header", "history.lines", "header", file(alices, line(first), end(1, 2))),
		invalid("version 3", "history.lines", "version 3", file(header(chat, 3), alices, line(first), end(1, 2))),
		invalid("no end", "history.lines", "end line", file(start, alices, line(first))),
		invalid("a last that is not the run's", "history.labels", "not what the file says", file(start, alices, mislabelled, end(1, 2))),
		invalid("a run before its advert", "history.advert", "no advert", file(start, line(first), alices, end(1, 2))),
		invalid("a revoked run", "history.advert", "no advert", file(header(owned, 1), revoked, line(newRun(alice, blanks(1), onOwned)), end(1, 1))),
		invalid("a run twice", "history.order", "repeated", file(start, alices, line(first), line(first), end(2, 4))),
		invalid("an answer before its question", "history.order", "has not come", file(start, alices, bobs, answer, line(first), end(2, 3))),
		invalid("the other side of a fork", "history.fork", "forked", file(start, alices, bobs, line(newRun(alice, blanks(2))), answer, end(2, 3))),
		invalid("a gap that starts late", "history.gap", "does not follow", file(start, alices, gap(2, 2, nil), line(second), end(1, 1))),
		invalid("a gap beyond its proof", "history.gap", "does not reach", file(start, alices, gap(1, 3, first.head), object{"type": "end"})),
		invalid("a lost last run", "history.end", "lines are lost", file(start, alices, line(first), end(2, 3))),
		invalid("a lost value", "history.end", "lines are lost", table(chat, 2, priced)),
		invalid("a value under another's name", "history.labels", "not what the file says", table(chat, 1, valueLine(rival, price.version(chat)))),
		invalid("another topic's value", "version.topic", "stands among", table(owned, 1, priced)),
		invalid("a value with no grant", "version.grant", "no advert", table(owned, 1, advert(alice, ownedAdvert()), valueLine(price, &pb.Versions_Version{Event: price.version(owned).Event}))),
		invalid("a value that is no put", "version.put", "no put", table(chat, 1, valueLine(price, &pb.Versions_Version{Event: first.event(0)}))),
		invalid("covered from 0", "history.covered", "cannot cover", table(chat, 1, priced, covered(0, 1))),
		invalid("covered backwards", "history.covered", "cannot cover", table(chat, 1, priced, covered(2, 1))),
		invalid("covered beyond 2^62", "history.covered", "cannot cover", table(chat, 1, priced, covered(1, 1<<62+1))),
	}
}

func judgeHistory(in object) (object, error) {
	s, err := history.Verify(context.Background(), strings.NewReader(in.text("text")))
	if err != nil {
		return nil, err
	}
	out := object{"topic": topicOut(s.TopicID), "runs": decimal(s.Runs), "events": decimal(s.Events), "missing": decimal(s.Missing)}
	if s.Values > 0 { // released vectors have no such member
		out["values"] = decimal(s.Values)
	}
	return out, nil
}
