// Package fair shares a limit among namespaces, so that none can push out what another holds.
package fair

import (
	"cmp"
	"container/heap"
	"slices"
)

// Victims returns the items that must go to bring their total size down to target. Each comes from the namespace that then holds most.
// weigh gives an item's namespace and size. Within a namespace, and between two that hold as much, the least by compare goes first.
// It sorts items, and looks at all of them, so a caller should make room for many more at once.
func Victims[T any](items []T, target int, weigh func(T) (namespace string, size int), compare func(a, b T) int) []T {
	slices.SortFunc(items, compare)
	total, byNamespace := 0, map[string]*holder{}
	var largest holders
	for i, item := range items {
		namespace, size := weigh(item)
		h := byNamespace[namespace]
		if h == nil {
			h = &holder{}
			byNamespace[namespace], largest = h, append(largest, h)
		}
		h.items, h.size, total = append(h.items, i), h.size+size, total+size
	}
	heap.Init(&largest)
	var victims []T
	for total > target && len(largest) > 0 {
		h := largest[0]
		victim := items[h.items[0]]
		_, size := weigh(victim)
		victims, h.items, h.size, total = append(victims, victim), h.items[1:], h.size-size, total-size
		if len(h.items) == 0 {
			heap.Pop(&largest)
		} else {
			heap.Fix(&largest, 0)
		}
	}
	return victims
}

// holder is what one namespace still holds, as indexes of the sorted items.
type holder struct {
	items []int
	size  int
}

// holders is a heap with the largest on top.
type holders []*holder

func (h holders) Len() int      { return len(h) }
func (h holders) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *holders) Push(x any)   { *h = append(*h, x.(*holder)) }

func (h holders) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].size, h[i].size), cmp.Compare(h[i].items[0], h[j].items[0])) < 0
}

func (h *holders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
