package work

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// MaxTries is the most jobs whose tries one reader keeps on one topic.
	MaxTries = 1 << 16
	// MaxReasonBytes is the longest reason for a failure.
	MaxReasonBytes = 200
	// MaxDelay is the longest that a refused job waits.
	MaxDelay = 30 * 24 * time.Hour
)

// Alone says how a job is kept apart from others, so that a death during it can be put down to it.
type Alone uint8

// The degrees.
const (
	WithOthers Alone = iota
	// OnWorker says that its worker holds no other job.
	OnWorker
	// OnNode also says that its node runs no other job of this degree.
	OnNode
)

// Tries is how the deliveries of a job have gone. The zero value is for one that has had none.
type Tries struct {
	// Version rises with each change, so that members agree on the latest.
	Version uint64
	Failed  uint32
	// Proven says that the last failure was certainly the job's own, and Reason what it was.
	Proven bool
	Reason string
	Alone  Alone
	// NotBefore is when it may be delivered again, in nanoseconds since 1970 by this node's clock.
	NotBefore int64
}

// TriesProto encodes tries, with each wait counted from now.
func TriesProto(all map[Ref]Tries, now int64) (list []*pb.Tries) {
	for _, ref := range slices.SortedFunc(maps.Keys(all), Compare) {
		t := all[ref]
		list = append(list, &pb.Tries{
			Publisher: ref.Publisher[:], Seq: ref.Seq, Version: t.Version, Failed: t.Failed, Proven: t.Proven, Reason: []byte(t.Reason),
			Alone: uint32(t.Alone), Wait: max(t.NotBefore-now, 0),
		})
	}
	return list
}

// DecodeTries undoes TriesProto. It lets no job wait beyond latest.
func DecodeTries(d *wire.Decoder, list []*pb.Tries, now, latest int64) map[Ref]Tries {
	all := map[Ref]Tries{}
	for _, p := range list {
		t := Tries{Version: min(p.Version, math.MaxInt64), Failed: min(p.Failed, math.MaxInt32-1), Proven: p.Proven, Reason: CleanReason(string(p.Reason)), Alone: Alone(min(p.Alone, uint32(OnNode)))}
		if p.Wait > 0 {
			t.NotBefore = now + min(p.Wait, latest-now)
		}
		all[Ref{d.Key(p.Publisher), p.Seq}] = t
	}
	return all
}

// CleanReason cuts a reason to its limit, and makes it UTF-8.
func CleanReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), MaxReasonBytes)], "")
}
