package leader

import (
	"context"
	"errors"
	"sync"
	"time"
)

var (
	errNotRenewed = errors.New("the Lease was not renewed within renewDeadline")
	errTaken      = errors.New("another replica holds the Lease")
)

// term is a context that lasts while the Lease is renewed in time. client-go's own context
// for the leader can outlive the Lease by several seconds.
type term struct {
	context.Context
	cancel context.CancelCauseFunc
	grace  time.Duration

	mu      sync.Mutex
	expires time.Time
	timer   *time.Timer
}

func newTerm(parent context.Context, wonAt time.Time, grace time.Duration) *term {
	t := &term{grace: grace, expires: wonAt.Add(grace)}
	t.Context, t.cancel = context.WithCancelCause(parent)
	t.timer = time.AfterFunc(time.Until(t.expires), func() { t.cancel(errNotRenewed) })
	return t
}

// Err does not wait for the timer, which races with every other goroutine after a freeze.
func (t *term) Err() error {
	t.mu.Lock()
	expired := !time.Now().Before(t.expires)
	t.mu.Unlock()
	if expired {
		t.cancel(errNotRenewed)
	}
	return t.Context.Err()
}

// renewed extends a term that has not ended, from the time that the renewal was sent.
func (t *term) renewed(sentAt time.Time) {
	if t.Err() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expires = sentAt.Add(t.grace)
	t.timer.Reset(time.Until(t.expires))
}

func (t *term) end(cause error) {
	t.cancel(cause)
	t.timer.Stop()
}
