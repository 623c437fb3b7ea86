package api

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hearsay/hearsay"
)

func topicsOf(s Status) (names []string) {
	for _, t := range s.Topics {
		names = append(names, t.Name)
	}
	return names
}

func TestAnExcerptKeepsTroubleAndSumsTheRest(t *testing.T) {
	whole := hearsay.Status{Topics: make([]hearsay.TopicStatus, 1000)}
	for i := range whole.Topics {
		whole.Topics[i].Name, whole.Topics[i].Unconfirmed = fmt.Sprint("t", i), 2
	}
	whole.Topics[999].Refused = "no room"
	s := Excerpt{Most: 2, Contains: "t70", Include: "t5"}.ofStatus(whole, nil)
	if got := topicsOf(s); !slices.Equal(got, []string{"t0", "t1", "t5", "t70", "t700", "t999"}) {
		t.Errorf("got %q", got)
	}
	if want := (Omitted{Topics: 994, Troubled: 994, Unconfirmed: 1988}); s.Omitted != want {
		t.Errorf("omitted %+v, want %+v", s.Omitted, want)
	}
}

func TestExcerptsOverHTTP(t *testing.T) {
	f := start(t, Options{})
	for _, topic := range []string{"a", "b", "Sales"} {
		_, err := f.node.Subscribe(f.ctx, topic)
		f.check(err)
		f.publish(topic, "x")
	}
	client := f.server.Client()
	defer client.Close()
	list, err := ask[TopicList](f.ctx, client, "GET", "topics", Excerpt{Most: 5, Contains: "SAL", Include: "b"}.query(), nil)
	if err != nil || len(list.Topics) != 2 || list.Omitted != 1 {
		t.Errorf("got %+v and error %v", list, err)
	}
	s, err := client.StatusExcerpt(f.ctx, Excerpt{Include: list.Topics[1].ID.String()})
	if err != nil || !slices.Equal(topicsOf(s), []string{"b"}) || s.Omitted.Topics != 2 || s.Omitted.Published != 2 {
		t.Errorf("got %q, %+v and error %v", topicsOf(s), s.Omitted, err)
	}
	if refusal := f.refusal("GET /v1/status?max_topics=-1", nil); refusal.Code != "invalid" {
		t.Errorf("got %+v", refusal)
	}
}
