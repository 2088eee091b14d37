package sinks

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Each sink's share of the saved state, dead letters included. The limits protect etcd.
const (
	maxBacklogEvents = 60_000
	maxBacklogBytes  = 96 << 20
	// Dead letters cannot take this much room from pending events, or a sink that works could get none.
	reservedForPending = 1000
)

// item is one event that one sink has not taken. It is held encoded, which is far smaller.
type item struct {
	id        string
	eventType event.Type
	subject   string
	body      []byte
	queuedAt  time.Time
	deadFor   string // why it is a dead letter; empty while it is pending

	seq   uint64
	page  *page
	place *list.Element // nil once it has left the backlog
}

func (it *item) isPending() bool { return it.place != nil && it.deadFor == "" }

func bySeq(a, b *item) int { return cmp.Compare(a.seq, b.seq) }

// rank is the order in which events are given up at the limit.
type rank int

const (
	deadRoutine rank = iota
	pendingRoutine
	deadVerdict
	pendingVerdict
	ranks
)

func (it *item) rank() rank {
	r := deadRoutine
	if it.eventType.IsVerdict() {
		r = deadVerdict
	}
	if it.deadFor == "" {
		r++
	}
	return r
}

// backlog holds a sink's items twice: by rank for eviction, and in pages for saving.
type backlog struct {
	ranked  [ranks]list.List // of *item, longest there first
	pages   pages
	bytes   int
	lastSeq uint64
}

func (b *backlog) add(it *item) {
	b.lastSeq++
	it.seq = b.lastSeq
	it.place = b.ranked[it.rank()].PushBack(it)
	b.bytes += len(it.body)
	b.pages.add(it)
}

func (b *backlog) remove(it *item) {
	b.ranked[it.rank()].Remove(it.place)
	it.place = nil
	b.bytes -= len(it.body)
	it.page.remove(it)
}

// update applies a change that may alter the item's rank, and puts it last in that rank.
func (b *backlog) update(it *item, change func()) {
	b.ranked[it.rank()].Remove(it.place)
	change()
	it.place = b.ranked[it.rank()].PushBack(it)
	it.page.frozen = nil
}

// overflow returns the item to give up, or nil while the backlog is within its limits.
func (b *backlog) overflow() *item {
	if b.pending()+b.dead() <= maxBacklogEvents && b.bytes <= maxBacklogBytes {
		return nil
	}
	for r := range ranks {
		if it := b.first(r); it != nil && (r != pendingRoutine || b.dead() == 0 || b.pending() > reservedForPending) {
			return it
		}
	}
	return nil
}

func (b *backlog) first(r rank) *item {
	if front := b.ranked[r].Front(); front != nil {
		it, _ := front.Value.(*item)
		return it
	}
	return nil
}

func (b *backlog) pending() int {
	return b.ranked[pendingRoutine].Len() + b.ranked[pendingVerdict].Len()
}

func (b *backlog) dead() int { return b.ranked[deadRoutine].Len() + b.ranked[deadVerdict].Len() }

func (b *backlog) oldestPending() *item {
	routine, verdict := b.first(pendingRoutine), b.first(pendingVerdict)
	if routine == nil || verdict != nil && verdict.queuedAt.Before(routine.queuedAt) {
		return verdict
	}
	return routine
}

// filter returns the items that keep holds for, in the order they were accepted.
func (b *backlog) filter(keep func(*item) bool) []*item {
	var items []*item
	for _, p := range b.pages {
		items = append(items, p.items...)
	}
	return slices.DeleteFunc(items, func(it *item) bool { return !keep(it) })
}

func (b *backlog) deadLetters() []*item {
	return b.filter(func(it *item) bool { return !it.isPending() })
}

// restore fills an empty backlog. Pages keep their bounds, so that they encode as they were saved.
func (b *backlog) restore(saved [][]*item) {
	for _, items := range saved {
		b.pages = append(b.pages, &page{})
		for _, it := range items {
			b.add(it)
		}
	}
	// A redelivered event has waited less than the ones saved after it.
	pending := b.filter((*item).isPending)
	slices.SortStableFunc(pending, func(x, y *item) int { return x.queuedAt.Compare(y.queuedAt) })
	for _, it := range pending {
		b.ranked[it.rank()].MoveToBack(it.place)
	}
}
