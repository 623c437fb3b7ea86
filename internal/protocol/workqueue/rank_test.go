package workqueue

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

// Members that ranked each other differently would have two arbiters.
func TestRanksAreThoseOfTheSpecsVectors(t *testing.T) {
	var vectors []struct {
		Name string `json:"name"`
		In   struct {
			Topic hexBytes      `json:"topic"`
			Queue wire.QueueKey `json:"queue,string"`
		} `json:"in"`
		Out struct {
			Members []struct {
				Node hexBytes `json:"node"`
				Rank uint64   `json:"rank,string"`
			} `json:"members"`
		} `json:"out"`
	}
	raw, err := os.ReadFile("../../../spec/vectors/queues.json")
	if err == nil {
		err = json.Unmarshal(raw, &vectors)
	}
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, v := range vectors {
		for i, member := range v.Out.Members {
			topic := &topiclog.Topic{ID: new(wire.Decoder).Topic(v.In.Topic)}
			c, node := crew{queue: &queue{topic: topic, progress: &progress{key: v.In.Queue}}}, identity.Node(member.Node)
			if c.rank(node) != member.Rank || i > 0 && c.compare(identity.Node(v.Out.Members[i-1].Node), node) >= 0 {
				t.Errorf("%s: member %d has the rank %d, and should have %d and that place", v.Name, i, c.rank(node), member.Rank)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("no vector has a rank")
	}
}
