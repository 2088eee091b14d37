package queue

import (
	"slices"
	"time"
)

// lane holds pending events that must keep their order. Unless the sink says otherwise, lanes go by
// the Job's name, so the last event of a Job also comes before the first of one that reuses it.
type lane struct {
	name     string
	items    []*item
	busy     bool
	failures int32
	retryAt  time.Time
	// Unless it is busy, it waits in the share of its first event.
	entry heapEntry[lane]
}

// dueBefore puts the soonest retry first, and among lanes not yet tried the oldest event.
func (l *lane) dueBefore(other *lane) bool {
	if !l.retryAt.Equal(other.retryAt) {
		return l.retryAt.Before(other.retryAt)
	}
	return l.items[0].seq < other.items[0].seq
}

// share is where a lane waits that is not busy.
func (l *lane) share() *share { return l.items[0].share }

// lanes are a sink's, by name.
type lanes map[string]*lane

func (ls lanes) add(it *item) {
	l := ls[it.lane]
	if l == nil {
		l = &lane{name: it.lane}
		l.entry.value = l
		ls[it.lane] = l
	}
	ls.change(l, func() {
		i, _ := slices.BinarySearchFunc(l.items, it, bySeq)
		l.items = slices.Insert(l.items, i, it)
	})
}

func (ls lanes) remove(it *item) {
	l := ls[it.lane]
	ls.change(l, func() {
		i, _ := slices.BinarySearchFunc(l.items, it, bySeq)
		l.items = slices.Delete(l.items, i, i+1)
	})
}

// change applies edit, and moves the lane to the heap where it then belongs.
func (ls lanes) change(l *lane, edit func()) {
	if l.entry.heap != nil {
		l.share().change(l.entry.remove)
	}
	edit()
	switch {
	case l.busy:
	case len(l.items) == 0:
		delete(ls, l.name)
	case l.failures == 0:
		l.share().change(func() { l.entry.push(&l.share().fresh) })
	default:
		l.share().change(func() { l.entry.push(&l.share().retrying) })
	}
}
