// Package history writes a topic's signed history to a file, checks such a file
// with no node, and reads one into a node.
//
// The file is a JSON object a line, with "type" saying which:
//
//	header  first: the format's version and the topic
//	advert  a signed advert, before the runs that it vouches for
//	run     a signed run, in causal order
//	gap     events that the exporting node did not have, before any run that needs them
//	value   a put or deletion of the topic's table, with its proof
//	covered after the values: events of one publisher that the table has taken account of
//	end     last: how many runs, events and values came before
//
// Runs and adverts are the bytes that were signed, in base64. The readable fields
// beside them must agree. The header, gaps and end are not signed: they expose a
// file cut short or damaged, and not one whose maker chose to leave out the
// latest events. Events left out before others show as a gap or as an error.
package history

import (
	"errors"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

const (
	formatName = "hearsay-history"
	// Only a file with values has the later version, so the first release reads all others.
	plainVersion, valuesVersion = 1, 2
	maxLineBytes                = messages.MaxRunBytes/3*4 + 8<<10
)

// ErrInvalid is wrapped by every error about a file's content.
var ErrInvalid = errors.New("invalid history")

// Summary describes a history.
type Summary struct {
	TopicID identity.Topic
	// Name is empty for an owned topic.
	Name       string
	Publishers int
	Runs       uint64
	Events     uint64
	// Missing is how many events the file states that it lacks, in gaps.
	Missing uint64
	Values  uint64
	// Added is how many events an import found to be new.
	Added uint64
}

type line struct {
	Type    string         `json:"type"`
	Format  string         `json:"format,omitempty"`
	Version int            `json:"version,omitempty"`
	Topic   identity.Topic `json:"topic,omitzero"`

	Publisher identity.Engine `json:"publisher,omitzero"`
	First     uint64          `json:"first,omitempty"`
	Last      uint64          `json:"last,omitempty"`
	// Head proves to an importing node that a gap's publisher got that far.
	Head *head  `json:"head,omitempty"`
	Data []byte `json:"data,omitempty"`
	// Grant is the advert of a value on an owned topic.
	Grant []byte `json:"grant,omitempty"`

	Runs   uint64 `json:"runs,omitempty"`
	Events uint64 `json:"events,omitempty"`
	Values uint64 `json:"values,omitempty"`
}

type head struct {
	Seq  uint64      `json:"seq"`
	ID   messages.ID `json:"id"`
	Time int64       `json:"time,string"`
	Root messages.ID `json:"root"`
	Sig  []byte      `json:"sig"`
}

func newHead(h messages.Head) *head { return &head{h.Seq, h.ID, h.Time, h.Root, h.Sig[:]} }

func (h *head) of(publisher identity.Engine) messages.Head {
	signed := messages.Head{Ref: messages.Ref{Publisher: publisher, Seq: h.Seq, ID: h.ID, Time: h.Time}, Root: h.Root}
	copy(signed.Sig[:], h.Sig)
	return signed
}
