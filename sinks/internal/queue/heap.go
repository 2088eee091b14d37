package queue

import (
	"container/heap"
	"slices"
)

// indexedHeap is a heap from which any entry can be removed. Remove an entry before changing what it is ordered by.
type indexedHeap[T any] struct {
	less    func(a, b *T) bool
	entries []*heapEntry[T]
}

// heapEntry is a value's position in at most one heap.
type heapEntry[T any] struct {
	value *T
	heap  *indexedHeap[T]
	index int
}

func (e *heapEntry[T]) push(h *indexedHeap[T]) { heap.Push(h, e) }

func (e *heapEntry[T]) remove() {
	if e.heap != nil {
		heap.Remove(e.heap, e.index)
	}
}

func (h *indexedHeap[T]) first() *T {
	if len(h.entries) == 0 {
		return nil
	}
	return h.entries[0].value
}

func (h *indexedHeap[T]) Len() int { return len(h.entries) }

func (h *indexedHeap[T]) Less(i, j int) bool { return h.less(h.entries[i].value, h.entries[j].value) }

func (h *indexedHeap[T]) Swap(i, j int) {
	h.entries[i], h.entries[j] = h.entries[j], h.entries[i]
	h.entries[i].index, h.entries[j].index = i, j
}

func (h *indexedHeap[T]) Push(x any) {
	e, _ := x.(*heapEntry[T])
	e.heap, e.index = h, len(h.entries)
	h.entries = append(h.entries, e)
}

func (h *indexedHeap[T]) Pop() any {
	last := len(h.entries) - 1
	e := h.entries[last]
	e.heap = nil
	h.entries = slices.Delete(h.entries, last, last+1)
	return e
}
