package workqueue

import (
	"bytes"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/messages"
)

// A set of jobs has at most so many ranges, of so many publishers.
const (
	maxRanges     = 2 * maxBacklog
	maxPublishers = 2 * messages.MaxPublishers
)

// boundedSet is a set of jobs that counts its ranges. Only its own methods may change it.
type boundedSet struct {
	work.Set
	ranges int
}

func newBoundedSet(jobs work.Set) boundedSet { return boundedSet{jobs, jobs.Ranges()} }

// add reports whether all of jobs fitted within most ranges. Those that join a range always do, so a full set can shrink.
func (s *boundedSet) add(publisher identity.Engine, jobs seqs.Set, most int) (all bool) {
	before, room := s.Set[publisher], most-s.ranges
	if before == nil && len(s.Set) >= maxPublishers {
		return len(jobs) == 0
	}
	fitting := jobs
	if len(jobs) > room {
		fitting = nil
		for _, r := range jobs {
			if joins := len(before.Within(seqs.Range{First: r.First - 1, Last: r.Last + 1})) > 0; joins {
				fitting = append(fitting, r)
			} else if room > 0 {
				fitting, room = append(fitting, r), room-1
			}
		}
	}
	s.Add(publisher, fitting...)
	s.ranges += len(s.Set[publisher]) - len(before)
	return len(fitting) == len(jobs)
}

func (s *boundedSet) remove(publisher identity.Engine, jobs seqs.Set) {
	before := len(s.Set[publisher])
	s.Remove(publisher, jobs)
	s.ranges += len(s.Set[publisher]) - before
}

func (s *boundedSet) isFull() bool { return s.ranges >= maxRanges || len(s.Set) >= maxPublishers }

func compareEngines(a, b identity.Engine) int { return bytes.Compare(a[:], b[:]) }
