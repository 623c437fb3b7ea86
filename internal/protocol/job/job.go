// Package job is how the state machine asks for slow work: reading the store, signing and
// verifying, and working out a tree. It never does such work itself.
//
// A job leaves the state machine in one of two ways. Either it is in the output of a
// step, or a call returns it as its error. That call has then had no effect that matters, and
// its caller makes it again right after the job's finish.
package job

import "errors"

// Kind sorts jobs by what they wait for, so that those of one kind hold up no other.
type Kind uint8

// The kinds of job, and their number.
const (
	Read Kind = iota
	Crypto
	Tree
	Kinds
)

// Job is one piece of slow work.
type Job struct {
	Kind Kind
	// Do touches nothing that changes, so any goroutine may run it at any time.
	// Finish gives the result to the state machine, and is called like any other of its methods.
	Do func() (finish func())
}

func (*Job) Error() string { return "a job must be done first" }

// Of returns the job that err asks for, or nil.
func Of(err error) *Job {
	j, _ := errors.AsType[*Job](err)
	return j
}

// Then returns a job that also calls next when it is finished.
func (j *Job) Then(next func()) *Job {
	return &Job{j.Kind, func() func() {
		finish := j.Do()
		return func() {
			finish()
			next()
		}
	}}
}

// Batch gathers jobs of one kind.
type Batch []*Job

// Add takes the job that err asks for, and reports whether it asks for one.
func (b *Batch) Add(err error) bool {
	j := Of(err)
	if j != nil {
		*b = append(*b, j)
	}
	return j != nil
}

// Err returns one job that does them all, or nil if there are none.
func (b Batch) Err() error {
	if len(b) == 0 {
		return nil
	}
	return &Job{b[0].Kind, b.Do}
}

// Do does them all, and returns one finish for all.
func (b Batch) Do() (finish func()) {
	finishes := make([]func(), len(b))
	for i, j := range b {
		finishes[i] = j.Do()
	}
	return func() {
		for _, finish := range finishes {
			finish()
		}
	}
}

// Await makes a call until it asks for no job, and does its jobs itself. It is for
// where waiting holds up nothing: before a node has started, and in tests.
func Await(call func() error) error {
	for {
		err := call()
		j := Of(err)
		if j == nil {
			return err
		}
		j.Do()()
	}
}
