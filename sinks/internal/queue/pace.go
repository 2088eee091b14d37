package queue

import "time"

// A crash repeats what was delivered since the last save, and a fast receiver can take a whole backlog between two saves.
// So a destination that is catching up may be only a window of attempts ahead of the last save. Each new event adds one
// to that, which keeps the window from slowing anything but the backlog.
const (
	minWindow = 8
	maxWindow = 500
	// windowTime is how long a window lasts without a save, so that slow saves cannot stop the flow.
	// It outlasts the write budget's pause after a commit that has moved a few chunks.
	windowTime = 1500 * time.Millisecond
	// windowDelay puts a small window just ahead of the next save that the write budget allows, so that it stays unsaved only briefly.
	windowDelay = 200 * time.Millisecond
	// catchUpAfter tells the backlog of an outage from the retry of a single failure.
	catchUpAfter = time.Second
)

// windowFor keeps the repeats of a small backlog to a handful, and lets a large one drain in seconds.
func windowFor(pending int) int { return min(max((pending-500)/8, minWindow), maxWindow) }

// window is a destination's allowance. It is zero while the destination is not catching up.
type window struct {
	size, left int
	endsAt     time.Time
	// unsaved is how much of the next window is used already, if the latest pages get saved.
	unsaved int
	// delayed is the room that it gets only at endsAt.
	delayed int
}

func (w *window) isFull() bool { return w.size > 0 && w.left <= 0 }

// use takes -1 for a new event.
func (w *window) use(attempts int) {
	w.left -= attempts
	w.unsaved += attempts
}

// pacing is the part of a queue's state that says whether windows apply.
type pacing struct {
	savesWork, isDraining bool
	// awaitsSave means that a window has filled since the last call of Pages.
	awaitsSave bool
}

// Saved says whether the latest Pages, or those that were restored, are saved. Windows apply only while they are.
func (q *Queue) Saved(isSaved bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasPaced := q.savesWork
	q.savesWork = isSaved
	for to := range q.backlog.destinations() {
		if !wasPaced || to.window.size > 0 {
			before := to.window
			q.openWindow(to, before.unsaved)
			if wasPaced && to.window.size == minWindow && !to.window.isFull() {
				to.delayWindow(before)
			}
		}
	}
	q.notify()
}

// delayWindow keeps the time of a delay that has begun, so that saves in quick succession cannot put it off for ever.
func (d *destination) delayWindow(before window) {
	w := &d.window
	w.delayed = min(w.left, w.size)
	w.left, w.endsAt = w.left-w.delayed, time.Now().Add(windowDelay)
	if before.delayed > 0 {
		w.endsAt = before.endsAt
	}
	d.schedule()
}

// AwaitsSave reports whether a save would let more events go.
func (q *Queue) AwaitsSave() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.awaitsSave
}

// openWindow gives the destination its next window, or none if it has caught up.
func (q *Queue) openWindow(to *destination, used int) {
	pending, before := total(&to.pending), to.window
	to.window = window{unsaved: before.unsaved}
	if q.savesWork && !q.isDraining && pending > minWindow {
		to.window.size = max(before.size, windowFor(pending))
		to.window.left, to.window.endsAt = to.window.size-used, time.Now().Add(windowTime)
	}
	q.awaitsSave = q.awaitsSave || to.window.isFull()
	to.schedule()
}

// paceRecovery is for a destination that has just answered for an event, before its breaker is reset.
func (q *Queue) paceRecovery(to *destination, answered *item) {
	if to.breaker.isDown() || to.breaker.failures > 0 && time.Since(answered.queuedAt) >= catchUpAfter {
		q.openWindow(to, to.inFlight)
	}
}

// countAttempt is for one that is about to begin. If the window is full, its time has run out.
func (q *Queue) countAttempt(to *destination) {
	switch w := &to.window; {
	case w.isFull() && w.delayed > 0:
		w.left, w.delayed, w.endsAt = w.left+w.delayed, 0, time.Now().Add(windowTime)
	case w.isFull():
		q.openWindow(to, 0)
	}
	to.window.use(1)
	q.awaitsSave = q.awaitsSave || to.window.isFull()
}

// markPages notes that the attempts in flight are not covered by the pages that are being handed out.
func (q *Queue) markPages() {
	q.awaitsSave = false
	for to := range q.backlog.destinations() {
		to.window.unsaved = to.inFlight
	}
}

// stopPacing is for a shutdown, whose last save covers whatever is delivered.
func (q *Queue) stopPacing() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isDraining = true
	for to := range q.backlog.destinations() {
		q.openWindow(to, 0)
	}
	q.notify()
}
