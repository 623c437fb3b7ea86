package work

import (
	"hash/fnv"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// MaxHeld is the most jobs of one queue that a member holds.
	MaxHeld = 8192
	// MaxOffer is the most that it offers to take.
	MaxOffer = 4096
	// MaxNews is the most ranges in each set of jobs in a note, and the most tries.
	MaxNews = 512
)

// Note is all that one member of a queue has to say to another. None depends on an earlier one having come.
type Note struct {
	// Session is new each time that the sender starts, and Number rises within it.
	Session, Number uint64
	// YourSession and YourNumber name the last note that the sender has taken from the receiver.
	YourSession, YourNumber uint64
	WantsAnswer             bool
	// Done and Tries are what the receiver may not know. More says that there is more than fits.
	Done  Set
	Tries map[Ref]Tries
	More  bool
	// Report is nil unless the receiver is the sender's arbiter, and Ruling unless the sender is the arbiter.
	Report *Report
	Ruling *Ruling
}

// Lock is a job, and the hash of its key or 0. No two jobs that share either are granted at once.
type Lock struct {
	Ref
	Key uint64
}

// HashKey returns the Key of a Lock.
func HashKey(key string) uint64 {
	if key == "" {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return max(hash.Sum64(), 1)
}

// Report is all that a member holds, and the jobs of which it would take up to Want, the most wanted first.
type Report struct {
	Held, Offer []Lock
	Want        int
	// Working says that it has a worker that responds, and Idle that one is waiting for a job.
	Working, Idle bool
	// Seeks are jobs that are not done, and that its log has gone past. Lacks are those of Ruling.Sought that it cannot do.
	Seeks, Lacks Set
}

// Standing returns the part that holds until the next report.
func (r *Report) Standing() Report {
	return Report{Working: r.Working, Idle: r.Idle, Seeks: r.Seeks, Lacks: r.Lacks}
}

// Ruling is the arbiter's answer to the offer in the note YourNumber.
type Ruling struct {
	// Granted are indexes into the offer, in order. The others below Examined are denied.
	Examined int
	Granted  []uint32
	// Share is the receiver's place among the members that are working, of which there are Shares.
	Share, Shares uint32
	OthersWork    bool
	// Sought is what the other members seek. Lost is what the receiver seeks, and every other member that is working lacks.
	Sought, Lost Set
}

// StandsAs reports whether two rulings say the same, apart from their answers to an offer.
func (r *Ruling) StandsAs(other *Ruling) bool {
	return r.Share == other.Share && r.Shares == other.Shares && r.OthersWork == other.OthersWork && r.Sought.Equal(other.Sought) && r.Lost.Equal(other.Lost)
}

// Marshal encodes the note at a time.
func (n *Note) Marshal(now int64) []byte {
	p := &pb.QueueNote{
		Session: n.Session, Number: n.Number, YourSession: n.YourSession, YourNumber: n.YourNumber, WantsAnswer: n.WantsAnswer,
		Done: n.Done.Proto(), Tries: TriesProto(n.Tries, now), More: n.More,
	}
	if r := n.Report; r != nil {
		p.Report = &pb.QueueReport{Held: encodeLocks(r.Held), Offer: encodeLocks(r.Offer), Want: uint32(r.Want), Working: r.Working, Idle: r.Idle}
		p.Report.Seeks, p.Report.Lacks = r.Seeks.Proto(), r.Lacks.Proto()
	}
	if r := n.Ruling; r != nil {
		p.Ruling = &pb.QueueRuling{Examined: uint32(r.Examined), Granted: r.Granted, Share: r.Share, Shares: r.Shares, OthersWork: r.OthersWork}
		p.Ruling.Sought, p.Ruling.Lost = r.Sought.Proto(), r.Lost.Proto()
	}
	return pb.Marshal(p)
}

// ParseNote undoes Marshal.
func ParseNote(raw []byte, now int64) (*Note, error) {
	var p pb.QueueNote
	if err := pb.Unmarshal(raw, &p); err != nil {
		return nil, record.Malformed("a queue's note: %v", err)
	}
	var d wire.Decoder
	n := &Note{
		Session: p.Session, Number: p.Number, YourSession: p.YourSession, YourNumber: p.YourNumber, WantsAnswer: p.WantsAnswer,
		Done: DecodeSet(&d, p.Done), Tries: DecodeTries(&d, p.Tries, now, now+int64(MaxDelay)), More: p.More,
	}
	valid := n.Session != 0 && n.Number != 0 && n.Done.Ranges() <= MaxNews && len(p.Tries) <= MaxNews
	for job := range n.Tries { // each goes into a Set to be passed on
		valid = valid && job.Seq >= 1 && job.Seq < 1<<63
	}
	jobs := func(list []*pb.Covered) Set {
		if len(list) == 0 {
			return nil
		}
		set := DecodeSet(&d, list)
		valid = valid && set.Ranges() <= MaxNews
		return set
	}
	if r := p.Report; r != nil {
		held, heldValid := decodeLocks(&d, r.Held, MaxHeld)
		offer, offerValid := decodeLocks(&d, r.Offer, MaxOffer)
		n.Report = &Report{held, offer, int(min(r.Want, MaxOffer)), r.Working, r.Idle, jobs(r.Seeks), jobs(r.Lacks)}
		valid = valid && heldValid && offerValid
	}
	if r := p.Ruling; r != nil {
		n.Ruling = &Ruling{int(min(r.Examined, MaxOffer)), r.Granted, r.Share, r.Shares, r.OthersWork, jobs(r.Sought), jobs(r.Lost)}
		for i, index := range r.Granted {
			valid = valid && int64(index) < int64(n.Ruling.Examined) && (i == 0 || index > r.Granted[i-1])
		}
	}
	if d.Err == nil && !valid {
		return nil, record.Malformed("a queue's note has no session or number, is past a limit, or has an index or a seq that is out of order or range")
	}
	return n, d.Err
}

func encodeLocks(locks []Lock) *pb.Jobs {
	if len(locks) == 0 {
		return nil
	}
	p, indexes, keyed := &pb.Jobs{}, map[identity.Engine]uint32{}, slices.ContainsFunc(locks, func(l Lock) bool { return l.Key != 0 })
	for i := range locks {
		l := &locks[i]
		index, listed := indexes[l.Publisher]
		if !listed {
			index = uint32(len(p.Publishers))
			indexes[l.Publisher], p.Publishers = index, append(p.Publishers, l.Publisher[:])
		}
		p.Publisher, p.Seq = append(p.Publisher, index), append(p.Seq, l.Seq)
		if keyed {
			p.Key = append(p.Key, l.Key)
		}
	}
	return p
}

func decodeLocks(d *wire.Decoder, p *pb.Jobs, most int) (locks []Lock, valid bool) {
	count := len(p.GetSeq())
	if count > most || len(p.GetPublisher()) != count || len(p.GetKey()) != 0 && len(p.Key) != count {
		return nil, false
	}
	locks = make([]Lock, count)
	for i := range locks {
		if int64(p.Publisher[i]) >= int64(len(p.Publishers)) {
			return nil, false
		}
		locks[i].Ref = Ref{d.Key(p.Publishers[p.Publisher[i]]), p.Seq[i]}
		if len(p.Key) > 0 {
			locks[i].Key = p.Key[i]
		}
	}
	return locks, true
}
