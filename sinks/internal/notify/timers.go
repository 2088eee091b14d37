package notify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

// timerPause gathers timers that fall close together, because each round looks at all of them.
const timerPause = 50 * time.Millisecond

// Run compares again whatever waits for a time, such as a reminder, until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-n.alerts.WhenCaughtUp():
	}
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		timer.Reset(time.Until(n.fireTimers()))
		select {
		case <-ctx.Done():
		case <-n.timersChanged:
			clock.Sleep(ctx, timerPause)
		case <-timer.C:
		}
	}
}

// fireTimers returns when to be called again.
func (n *Notifier) fireTimers() time.Time {
	defer n.lock()()
	now := time.Now()
	if !n.isForPeople() || len(n.dueAt) == 0 {
		return now.AddDate(1, 0, 0)
	}
	var names []string
	for name, at := range n.dueAt {
		if !at.time().After(now) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(n.dueAt[a], n.dueAt[b]), cmp.Compare(a, b)) })
	defer n.queue.Hold()()
	for _, name := range names {
		n.apply(n.present(name, false))
	}
	next := now.Add(time.Hour) // a timer does not count the time that a machine sleeps
	for _, at := range n.dueAt {
		next = clock.Earlier(next, at.time())
	}
	return clock.Later(next, now.Add(timerPause))
}
