// Package list is a set that, unlike a map, is walked in the same order each time that the same calls have built it.
package list

// Index is embedded in an item, which can be in one list at a time.
type Index struct{ place int32 }

func (i *Index) index() *Index { return i }

// Unordered adds and removes in constant time. The zero value is empty.
type Unordered[Item interface{ index() *Index }] struct {
	// Items is only to be read.
	Items []Item
}

// Add adds an item that is in no list.
func (l *Unordered[Item]) Add(item Item) {
	l.Items = append(l.Items, item)
	item.index().place = int32(len(l.Items))
}

// Remove removes an item of the list, and puts the last in its place.
func (l *Unordered[Item]) Remove(item Item) {
	var none Item
	place, last := item.index().place, len(l.Items)-1
	l.Items[place-1] = l.Items[last]
	l.Items[place-1].index().place = place
	l.Items[last], l.Items, item.index().place = none, l.Items[:last], 0
}
