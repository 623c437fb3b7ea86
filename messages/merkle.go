package messages

import (
	"crypto/sha256"
	"slices"
)

// What is hashed starts with one of these, so that no hash passes for another kind.
const (
	prefixEvent  = 0
	prefixInner  = 1
	prefixHeader = 2
)

func hashHeader(header []byte) ID { return sha256.Sum256(append([]byte{prefixHeader}, header...)) }

// eventHasher computes event IDs without allocating for each.
type eventHasher struct{ buf []byte }

// id hashes an event's body onto link: the ID of the event before it in the
// run or, for the first, the hash of the run's header.
func (h *eventHasher) id(link ID, body []byte) ID {
	// One copy and one pass beat three writes to a streaming hash for small bodies.
	const copyUpTo = 4 << 10
	h.buf = append(append(h.buf[:0], prefixEvent), link[:]...)
	if len(body) <= copyUpTo {
		h.buf = append(h.buf, body...)
		return sha256.Sum256(h.buf)
	}
	stream := sha256.New()
	stream.Write(h.buf)
	stream.Write(body)
	return ID(stream.Sum(h.buf[:0]))
}

// fanOut is how many children a node of the Merkle tree has. Every node hashes
// the whole tree of every run, and eight costs a third of what two would; the
// price is a path of up to 28 hashes in place of 12, in exported events only.
const fanOut = 8

// hashInner returns the parent of up to fanOut nodes. An only child moves up unchanged.
func hashInner(children ...ID) ID {
	if len(children) == 1 {
		return children[0]
	}
	buf := [1 + fanOut*len(ID{})]byte{prefixInner}
	for i := range children {
		copy(buf[1+i*len(ID{}):], children[i][:])
	}
	return sha256.Sum256(buf[:1+len(children)*len(ID{})])
}

// runRoot joins the header to the tree of events. Only the first event's ID covers
// the header, and any event must be able to prove it alone.
func runRoot(header, events ID) ID { return hashInner(header, events) }

// merkleTree returns every level, from the leaves to the root.
func merkleTree(leaves []ID) [][]ID {
	tree := [][]ID{leaves}
	for level := leaves; len(level) > 1; level = tree[len(tree)-1] {
		above := make([]ID, 0, (len(level)+fanOut-1)/fanOut)
		for children := range slices.Chunk(level, fanOut) {
			above = append(above, hashInner(children...))
		}
		tree = append(tree, above)
	}
	return tree
}

func merkleRoot(leaves []ID) ID {
	tree := merkleTree(leaves)
	return tree[len(tree)-1][0]
}

// siblingRange returns the range of the nodes that share a parent with index, on a level of count.
func siblingRange(index, count int) (from, to int) {
	from = index - index%fanOut
	return from, min(from+fanOut, count)
}

// merklePath returns a leaf's siblings, level by level and left to right.
func merklePath(tree [][]ID, index int) (path []ID) {
	for _, level := range tree {
		from, to := siblingRange(index, len(level))
		path = append(append(path, level[from:index]...), level[index+1:to]...)
		index /= fanOut
	}
	return path
}

// rootFromPath returns the root that path leads to from a leaf, if the path has the right length.
func rootFromPath(node ID, index, count int, path []ID) (root ID, ok bool) {
	for ; count > 1 && index < count; index, count = index/fanOut, (count+fanOut-1)/fanOut {
		from, to := siblingRange(index, count)
		siblings := to - from - 1
		if len(path) < siblings {
			return ID{}, false
		}
		node, path = hashInner(slices.Concat(path[:index-from], []ID{node}, path[index-from:siblings])...), path[siblings:]
	}
	return node, len(path) == 0
}
