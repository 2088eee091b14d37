package notify

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/config/chans"
)

// A new leader first hears what has happened meanwhile, which may end an alert whose timer is due.
const catchUpTime = 5 * time.Second

// Run fires the policy's timers until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	notBefore := time.Now()
	n.mu.Lock()
	if n.store.Len() > 0 {
		notBefore = notBefore.Add(catchUpTime)
	}
	n.mu.Unlock()
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		timer.Reset(time.Until(n.fireTimers(notBefore)))
		select {
		case <-ctx.Done():
		case <-n.timersChanged:
		case <-timer.C:
		}
	}
}

// fireTimers returns when to be called again.
func (n *Notifier) fireTimers(notBefore time.Time) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	switch {
	case !n.followsPolicy():
		return now.Add(time.Hour)
	case now.Before(notBefore):
		return notBefore
	}
	n.apply(n.store.OnTimer(n.policy(), now))
	return n.store.NextDue()
}

func (n *Notifier) wakeTimers() {
	chans.Notify(n.timersChanged)
}
