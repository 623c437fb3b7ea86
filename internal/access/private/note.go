package private

import (
	"encoding/binary"
	"slices"

	"github.com/hearsay/hearsay/identity"
)

const notePrefix = "hearsay/1/private-queue-note\x00"

// SealNote encrypts what one member of a work queue says to another, so that only a node with the invitation can say it.
func (v *Invitation) SealNote(from, to identity.Node, queue uint64, note []byte) []byte {
	return v.sealText(string(note), v.noteContext(from, to, queue))
}

// OpenNote undoes SealNote. It returns nothing if it cannot.
func (v *Invitation) OpenNote(from, to identity.Node, queue uint64, sealed []byte) []byte {
	return []byte(v.openText(sealed, v.noteContext(from, to, queue)))
}

func (v *Invitation) noteContext(from, to identity.Node, queue uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Concat([]byte(notePrefix), v.topic.Key[:], from[:], to[:]), queue)
}
