package spacing

const (
	// A unit of work is a run, or bytesPerUnit of one, which take about as long.
	bytesPerUnit = 32 << 10
	// A node that is late on fewer than busyUnits in loadPeriod is held up by a link, and not by its processors.
	busyUnits  = 25
	loadPeriod = 250 * millisecond
)

// Load is the work that runs have lately given a node, over all its topics.
type Load struct {
	since int64
	// now and before are the work of this period and of the last, in bytes.
	now, before int
}

// Add counts a run of so many bytes.
func (l *Load) Add(bytes int, now int64) {
	switch age := now - l.since; {
	case age >= 2*loadPeriod:
		*l = Load{since: now}
	case age >= loadPeriod:
		*l = Load{since: now, before: l.now}
	}
	l.now += bytesPerUnit + bytes
}

func (l *Load) busy() bool { return max(l.now, l.before) >= busyUnits*bytesPerUnit }
