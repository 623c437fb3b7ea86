package mux

import (
	"crypto/sha256"
	"hash"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// A sender may have MaxBundles open at once, with bodies of MaxBundleBytes in all.
const (
	MaxBundles     = 1024
	MaxBundleBytes = 48 << 20
	// maxPreviews of them are set aside for previews.
	maxPreviews = 8
	// One gives way to another topic's only after previewIdle, since what was sent of it is then wasted.
	previewIdle = 10_000 * millisecond
)

// bundle is the first frames of a lane, on their way in slices. Or it is a preview: the
// start of a run that is still arriving here, which stays open until the run itself takes over.
type bundle struct {
	// opening is what the first slice says.
	opening wire.Slice
	opened  bool
	body    []byte
	sent    int
	frames  int
	// sum, on a preview, is of the bytes sent. They came unverified, so the run takes over only if it matches.
	sum    hash.Hash
	usedAt int64
}

// slice returns the next slice, of at most size bytes.
func (b *bundle) slice(size int) *wire.Slice {
	s := wire.Slice{Bundle: b.opening.Bundle}
	if !b.opened {
		s, b.opened = b.opening, true
	}
	s.Data = b.body[b.sent:min(b.sent+size, len(b.body))]
	b.sent += len(s.Data)
	if b.sum != nil {
		b.sum.Write(s.Data)
	}
	return &s
}

// resume goes on after what the receiver has, if that is the start of the body.
func (b *bundle) resume(has wire.Part) bool {
	if has.Length == 0 || has.Length > len(b.body) || has.Length >= b.opening.Size || wire.SumOf(b.body[:has.Length]) != has.Sum {
		return false
	}
	b.opening.Offset, b.sent = has.Length, has.Length
	return true
}

// bundles are those that a link's receiver has open, or has kept a part of.
type bundles struct {
	lastID uint64
	// count and bytes are of the open ones, less previews.
	count, bytes int
	// previews has the longest unused first.
	previews []*bundle
	kept     map[wire.PartKey]wire.Part
}

func (bs *bundles) hasRoom(bytes int) bool {
	return bs.count < MaxBundles-maxPreviews && bs.bytes+bytes <= MaxBundleBytes-maxPreviews*messages.MaxRunBytes
}

func (bs *bundles) newID() uint64 {
	bs.lastID++
	return bs.lastID
}

func (bs *bundles) open(frames int, content wire.Encoded, deflated bool) *bundle {
	bs.count, bs.bytes = bs.count+1, bs.bytes+len(content.Body)
	return &bundle{
		opening: wire.Slice{Bundle: bs.newID(), Size: len(content.Body), Head: content.Head, Deflated: deflated},
		body:    content.Body, frames: frames,
	}
}

// name lets the receiver keep part of a body, and goes on after any that it has.
// It returns how many bytes that saved of an earlier stream's.
func (bs *bundles) name(b *bundle) (resumed int) {
	key := wire.SumOf(b.body)
	b.opening.Key = key
	if i := slices.IndexFunc(bs.previews, func(p *bundle) bool { return p.opening.Key == key && p.frames == 0 }); i >= 0 {
		p := bs.previews[i]
		bs.previews = slices.Delete(bs.previews, i, i+1)
		b.opening.Bundle = p.opening.Bundle
		b.resume(wire.Part{Length: p.sent, Sum: wire.PartKey(p.sum.Sum(nil))})
		return 0
	}
	b.resume(bs.kept[key])
	delete(bs.kept, key)
	return b.sent
}

// finish follows a bundle's last slice, or the last for now of a preview.
func (bs *bundles) finish(b *bundle) {
	if b.sum == nil {
		bs.count, bs.bytes = bs.count-1, bs.bytes-len(b.body)
	}
	b.body, b.frames = nil, 0
}

func (bs *bundles) previewOf(topic identity.Topic) int {
	return slices.IndexFunc(bs.previews, func(p *bundle) bool { return p.opening.Topic == topic })
}

// preview returns the bundle that passes on what is new in a, or nil if nothing is or there is no room.
func (bs *bundles) preview(a *wire.Arriving, now int64) *bundle {
	if a.Key == (wire.PartKey{}) || a.Size > messages.MaxRunBytes || len(a.Start) <= bs.kept[a.Key].Length {
		return nil
	}
	i := bs.previewOf(a.Topic)
	if i < 0 && len(bs.previews) == maxPreviews {
		return bs.replacePreview(slices.IndexFunc(bs.previews, func(p *bundle) bool { return p.frames == 0 && now-p.usedAt > previewIdle }), a)
	}
	if i < 0 {
		return bs.openPreview(bs.newID(), a)
	}
	b := bs.previews[i]
	if b.opening.Key != a.Key || b.opening.Size != a.Size {
		return bs.replacePreview(i, a)
	}
	if b.frames > 0 || len(a.Start) <= b.sent {
		return nil
	}
	b.body, b.frames = a.Start, 1
	bs.previews = append(slices.Delete(bs.previews, i, i+1), b)
	return b
}

func (bs *bundles) replacePreview(i int, a *wire.Arriving) *bundle {
	if i < 0 || bs.previews[i].frames > 0 {
		return nil
	}
	id := bs.previews[i].opening.Bundle
	bs.previews = slices.Delete(bs.previews, i, i+1)
	return bs.openPreview(id, a)
}

func (bs *bundles) openPreview(id uint64, a *wire.Arriving) *bundle {
	b := &bundle{
		opening: wire.Slice{Bundle: id, Size: a.Size, Deflated: a.Deflated, Key: a.Key, Topic: a.Topic},
		body:    a.Start, frames: 1, sum: sha256.New(),
	}
	b.resume(bs.kept[a.Key])
	b.sum.Write(b.body[:b.sent])
	delete(bs.kept, a.Key)
	bs.previews = append(bs.previews, b)
	return b
}
