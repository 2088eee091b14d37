package sinks

import (
	"container/heap"
	"slices"
	"time"
)

// lane holds one Job's pending events, of which only the first may be sent. Lanes go by the
// Job's name, so the last event of a Job also comes before the first of one that reuses it.
type lane struct {
	subject  string
	items    []*item
	busy     bool
	failures int
	retryAt  time.Time

	heap  *laneHeap // where it waits its turn; nil while it is busy
	index int
}

// lanes decides which Job's turn it is.
type lanes struct {
	bySubject map[string]*lane
	fresh     laneHeap // not yet tried, oldest event first
	retrying  laneHeap // soonest retry first
}

func newLanes() *lanes {
	return &lanes{bySubject: map[string]*lane{}}
}

func (ls *lanes) add(it *item) {
	l := ls.bySubject[it.subject]
	if l == nil {
		l = &lane{subject: it.subject}
		ls.bySubject[it.subject] = l
	}
	ls.change(l, func() {
		i, _ := slices.BinarySearchFunc(l.items, it, bySeq)
		l.items = slices.Insert(l.items, i, it)
	})
}

func (ls *lanes) remove(it *item) {
	l := ls.bySubject[it.subject]
	ls.change(l, func() {
		i, _ := slices.BinarySearchFunc(l.items, it, bySeq)
		l.items = slices.Delete(l.items, i, i+1)
	})
}

// change applies edit, and files the lane where it then belongs.
func (ls *lanes) change(l *lane, edit func()) {
	if l.heap != nil {
		heap.Remove(l.heap, l.index)
	}
	edit()
	switch {
	case l.busy:
	case len(l.items) == 0:
		delete(ls.bySubject, l.subject)
	case l.failures == 0:
		heap.Push(&ls.fresh, l)
	default:
		heap.Push(&ls.retrying, l)
	}
}

// laneHeap implements heap.Interface.
type laneHeap []*lane

func (h *laneHeap) first() *lane {
	if len(*h) == 0 {
		return nil
	}
	return (*h)[0]
}

func (h *laneHeap) Len() int { return len(*h) }

func (h *laneHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	if !a.retryAt.Equal(b.retryAt) {
		return a.retryAt.Before(b.retryAt)
	}
	return a.items[0].seq < b.items[0].seq
}

func (h *laneHeap) Swap(i, j int) {
	(*h)[i], (*h)[j] = (*h)[j], (*h)[i]
	(*h)[i].index, (*h)[j].index = i, j
}

func (h *laneHeap) Push(x any) {
	l, _ := x.(*lane)
	l.heap, l.index = h, len(*h)
	*h = append(*h, l)
}

func (h *laneHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	l.heap = nil
	*h = slices.Delete(*h, last, last+1)
	return l
}
