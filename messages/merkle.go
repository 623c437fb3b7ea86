package messages

import "crypto/sha256"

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

func hashInner(left, right *ID) ID {
	buf := [1 + 2*len(ID{})]byte{prefixInner}
	copy(buf[1:], left[:])
	copy(buf[1+len(left):], right[:])
	return sha256.Sum256(buf[:])
}

// levelAbove pairs off level into dst, which may be level[:0]. An odd last node moves up unchanged.
func levelAbove(dst, level []ID) []ID {
	for i := 0; i+1 < len(level); i += 2 {
		dst = append(dst, hashInner(&level[i], &level[i+1]))
	}
	if len(level)%2 == 1 {
		dst = append(dst, level[len(level)-1])
	}
	return dst
}

func merkleRoot(leaves []ID) ID {
	if len(leaves) == 1 {
		return leaves[0]
	}
	level := levelAbove(make([]ID, 0, (len(leaves)+1)/2), leaves)
	for len(level) > 1 {
		level = levelAbove(level[:0], level)
	}
	return level[0]
}

// crown joins the header to the tree of events. Only the first event's ID covers
// the header, and any event must be able to prove it alone.
func crown(header, events ID) ID { return hashInner(&header, &events) }

// merkleTree returns every level below the root, leaves first.
func merkleTree(leaves []ID) (tree [][]ID) {
	for level := leaves; len(level) > 1; level = levelAbove(nil, level) {
		tree = append(tree, level)
	}
	return tree
}

func merklePath(tree [][]ID, index int) (path []ID) {
	for _, level := range tree {
		if sibling := index ^ 1; sibling < len(level) {
			path = append(path, level[sibling])
		}
		index /= 2
	}
	return path
}

// climb returns the root that path leads to from a leaf, if the path has the right length.
func climb(node ID, index, count int, path []ID) (root ID, ok bool) {
	for ; count > 1; index, count = index/2, (count+1)/2 {
		if index^1 >= count {
			continue
		}
		if len(path) == 0 {
			return ID{}, false
		}
		if index%2 == 0 {
			node = hashInner(&node, &path[0])
		} else {
			node = hashInner(&path[0], &node)
		}
		path = path[1:]
	}
	return node, len(path) == 0
}
