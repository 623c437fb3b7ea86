package bench

import "math/rand/v2"

// samplesPerRun is about the most latencies that each node records.
const samplesPerRun = 4096

// sampler picks which of a publisher's events are timed. The gaps are random, since
// a fixed stride can fall always on the same topic, or at the same place in a burst.
type sampler struct {
	random        *rand.Rand
	meanGap, skip int
}

func newSampler(events, publisher int) *sampler {
	return &sampler{random: rand.New(rand.NewPCG(2, uint64(publisher))), meanGap: (events-1)/samplesPerRun + 1}
}

// take says whether to time the next event. It takes the first, so that no run is without a sample.
func (s *sampler) take() bool {
	if s.skip > 0 {
		s.skip--
		return false
	}
	s.skip = s.random.IntN(2*s.meanGap - 1)
	return true
}
