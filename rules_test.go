package hearsay_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
)

func TestAnArchiveKeepsAPrivateTopicThatItCannotRead(t *testing.T) {
	t.Parallel()
	shop := open(t)
	relay, dir := shop.peer(), t.TempDir()
	archive := relay.peer(hearsay.Dir(dir), hearsay.Archive())
	id, err := shop.CreateTopic(within(t), hearsay.Private())
	check(t, err)
	topic := id.String()
	invitation, err := shop.Invitation(topic)
	check(t, err)
	shop.publish(topic, "secret", hearsay.Copies(1, patience), hearsay.Replicas(1, patience))
	equal(t, "unconfirmed", shop.topic(topic).Unconfirmed, 0)
	for _, n := range []node{shop, relay, archive} {
		check(t, n.Close())
	}

	archive = open(t, hearsay.Dir(dir), hearsay.Archive())
	equal(t, "the rule", archive.Topics()[0].Rule.String(), "> (archive)")
	reader := archive.peer()
	_, err = reader.JoinTopic(invitation)
	check(t, err)
	reader.subscribe(topic, hearsay.FromStart()).expect("secret")
}

func TestAnArchiveCountsAgeFromArrival(t *testing.T) {
	t.Parallel()
	const age = time.Second
	retain := hearsay.Retain(hearsay.Retention{Age: age})
	shop := open(t, retain, hearsay.Rules(hearsay.Rule{Match: "sales", Copies: 1}))
	shop.publish("sales", "late")
	shop.publish("clock", "")
	eventually(t, "the sale is past its age", func() bool { return shop.topic("clock").Counters.Trimmed == 1 })
	joined := time.Now()
	office := shop.peer(retain, hearsay.Dir(t.TempDir()), hearsay.Archive())
	eventually(t, "the archive trims it", func() bool {
		return slices.ContainsFunc(office.Status().Topics, func(topic hearsay.TopicStatus) bool { return topic.Counters.Trimmed == 1 })
	})
	equal(t, "it was kept for its age", time.Since(joined) >= age, true)
}

func TestTheFirstRuleThatMatchesApplies(t *testing.T) {
	t.Parallel()
	n := open(t, hearsay.Rules(hearsay.Rule{Match: "a.b"}, hearsay.Rule{Match: "a.*", RetainAge: hearsay.Forever}), hearsay.Rules(hearsay.Rule{Match: ">", Copies: 2}))
	_, err := n.CreateTopic(within(t))
	check(t, err)
	for _, topic := range []string{"a.b", "a.c", "a.c.d"} {
		n.publish(topic, "")
	}
	encoded, err := json.Marshal(n.Topics())
	check(t, err)
	var topics []hearsay.Topic
	check(t, json.Unmarshal(encoded, &topics))
	var got []string
	for _, topic := range topics {
		got = append(got, topic.Rule.String())
	}
	equal(t, "the rules", got, []string{"a.b", "a.* (retain-age forever)", "> (copies 2)", "> (copies 2)"})
}

func TestWrongRulesAreRefused(t *testing.T) {
	t.Parallel()
	for phrase, rules := range map[string][]hearsay.Rule{
		"rule 2 for topics: it has no match": {{Match: "a"}, {Archive: true}},
		"whole segment":                      {{Match: "a*"}},
		"topic identity":                     {{Match: "topic:o"}},
		"negative":                           {{Match: "a", RetainAge: -1}},
		"1 to 256":                           {{Match: "a", Copies: 257}},
		"no wildcards here":                  {{Match: "sales.#"}},
		"no list":                            {{Match: "sales.a,sales.b"}},
		"with a blank":                       {{Match: "sales.> "}},
		`("a"): it would never apply, since rule 1`: {{Match: "a"}, {Match: "a", Copies: 1}},
		`since rule 2 for topics ("a.>")`:           {{Match: "a.*"}, {Match: "a.>"}, {Match: "a.*.c"}},
		`since rule 2 for topics ("*.b")`:           {{Match: "a.a"}, {Match: "*.b"}, {Match: "a.b"}},
		`since rule 2 for topics (">")`:             {{Match: "*"}, {Match: ">"}, {Match: "a.>"}},
		"at most 1024":                              make([]hearsay.Rule, 1025),
		"memory budget":                             {{Match: "a", RetainBytes: 1 << 30}},
	} {
		_, err := hearsay.Open(within(t), hearsay.Memory(32<<20), hearsay.Rules(rules...))
		refused(t, err, hearsay.ErrInvalid, phrase)
	}
}
