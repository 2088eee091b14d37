package queue

import (
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

// maxSaveWait keeps a state that cannot be saved from silencing the pagers.
const maxSaveWait = 5 * time.Second

// Saves says how far the queues have been saved. With the zero value nobody saves them, and nothing waits.
type Saves struct {
	mu   sync.Mutex
	upTo time.Time
	next chan struct{} // closed at the next save
}

// Note takes the time before which all that was queued has been saved.
func (s *Saves) Note(upTo time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
	}
	s.upTo, s.next = upTo, make(chan struct{})
}

// await holds back a notification of trouble, or of its end, until it has been saved.
// Otherwise a crash could leave an incident that the next leader knows nothing of, and so never resolves.
func (s *Saves) await(ctx context.Context, events []*SavedEvent) {
	var queuedAt time.Time
	for _, e := range events {
		if e.Alert != nil && (e.Alert.Action.Raises() || e.Alert.Action.Ends()) {
			queuedAt = clock.Later(queuedAt, e.QueuedAt)
		}
	}
	if queuedAt.IsZero() {
		return
	}
	// An earlier leader's clock may have been ahead.
	ctx, cancel := context.WithDeadline(ctx, clock.Earlier(queuedAt, time.Now()).Add(maxSaveWait))
	defer cancel()
	for {
		s.mu.Lock()
		upTo, next := s.upTo, s.next
		s.mu.Unlock()
		if next == nil || queuedAt.Before(upTo) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}
