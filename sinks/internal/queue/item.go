package queue

import "cmp"

// item is one event that one sink has not taken.
type item struct {
	// SavedEvent is replaced and never changed, because it may be part of a page that has been handed out.
	*SavedEvent
	// maxBatch, if not zero, is the size of the largest batch that it may be in. It is set once a batch with it has made the sink panic.
	maxBatch   int32
	attempts   int32
	lastReason string

	share *share
	lane  string
	seq   uint64
	// previous and next are its neighbours in an itemList, and nil once it has left the backlog.
	previous, next *item
}

func (it *item) isGone() bool { return it.next == nil }

func (it *item) isPending() bool { return !it.isGone() && it.DeadReason == "" }

func (it *item) size() int {
	size := it.Body.length
	if h := it.Hints; h != nil {
		size += len(h.Callback) + len(h.SlackChannel) + len(h.SlackMention) + len(h.Email)
	}
	if it.Alert != nil {
		size += it.Alert.Report.Size()
	}
	return size
}

func bySeq(a, b *item) int { return cmp.Compare(a.seq, b.seq) }

// older takes nil for no item.
func older(a, b *item) *item {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if b.QueuedAt.Before(a.QueuedAt) {
		return b
	}
	return a
}

// itemList is a ring that starts at the item that has been in it longest. Unlike container/list, it allocates nothing.
type itemList struct {
	first  *item
	length int
}

func (l *itemList) pushBack(it *item) {
	if l.first == nil {
		l.first, it.previous = it, it
	}
	last := l.first.previous
	it.previous, it.next = last, l.first
	last.next, l.first.previous = it, it
	l.length++
}

func (l *itemList) remove(it *item) {
	it.previous.next, it.next.previous = it.next, it.previous
	if l.length--; l.length == 0 {
		l.first = nil
	} else if l.first == it {
		l.first = it.next
	}
	it.previous, it.next = nil, nil
}
