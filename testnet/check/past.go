package check

// past is a node's vector clock on one topic, kept as the list of its changes.
// A publish then needs only a length of the list, not a copy of the clock, and a
// reader goes through each change once.
type past struct {
	changes []ref
	dropped int // changes removed from the front; indexes count them
	sealed  int // a publish has begun after this many, so they cannot be rewritten
	latest  map[*chain]entry
}

// ref stands for the events up to seq of the topic's chain with that index.
type ref struct {
	chain int
	seq   uint64
}

type entry struct {
	index int
	seq   uint64
}

func (p *past) add(c *chain, seq uint64) {
	last, ok := p.latest[c]
	switch {
	case seq <= last.seq:
	case ok && last.index >= p.sealed:
		p.changes[last.index-p.dropped].seq = seq
		p.latest[c] = entry{last.index, seq}
	default:
		p.latest[c] = entry{p.dropped + len(p.changes), seq}
		p.changes = append(p.changes, ref{c.index, seq})
	}
}

func (p *past) seal() int {
	p.sealed = p.dropped + len(p.changes)
	return p.sealed
}

func (p *past) between(from, to int) []ref {
	from = max(from, p.dropped)
	if from >= to {
		return nil
	}
	return p.changes[from-p.dropped : to-p.dropped]
}

func (p *past) dropBefore(index int) {
	p.changes, p.dropped = p.changes[index-p.dropped:], index
}
