package store

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
)

// One query serves all subscribers, and runs only while there are any. It is the same for both databases,
// and unlike PostgreSQL's LISTEN it also works on a standby and through PgBouncer.
const (
	pollInterval        = 50 * time.Millisecond
	failingPollInterval = 500 * time.Millisecond
	pollTimeout         = 5 * time.Second
	// Past so many new events it is cheaper to wake everyone than to find out whom they concern.
	maxPolledEvents = 5000
)

type subscriber struct {
	scope Scope
	wake  chan struct{}
}

type subscribers struct {
	mu sync.Mutex
	// byUID has those who want every Job under the empty UID.
	byUID       map[string]map[*subscriber]bool
	stopPolling context.CancelFunc
}

// news is where an event was stored.
type news struct {
	Namespace
	uid string
}

// Subscribe is a method of [Reader].
func (s *Store) Subscribe(ctx context.Context, scope Scope, uid string) <-chan struct{} {
	all, one := &s.subscribers, &subscriber{scope, make(chan struct{}, 1)}
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byUID) == 0 {
		var polling context.Context
		all.byUID = map[string]map[*subscriber]bool{}
		polling, all.stopPolling = context.WithCancel(context.WithoutCancel(ctx))
		go s.poll(polling)
	}
	if all.byUID[uid] == nil {
		all.byUID[uid] = map[*subscriber]bool{}
	}
	all.byUID[uid][one] = true
	context.AfterFunc(ctx, func() { all.remove(uid, one) })
	return one.wake
}

func (all *subscribers) remove(uid string, one *subscriber) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byUID[uid], one)
	if len(all.byUID[uid]) == 0 {
		delete(all.byUID, uid)
	}
	if len(all.byUID) == 0 {
		all.stopPolling()
	}
}

func (s *Store) poll(ctx context.Context) {
	const unknown = -1
	seen, wasFailing := int64(unknown), false
	var seenOn *connection
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, pollTimeout)
		head, err := s.head(attempt)
		if c := s.current.Load(); c != seenOn { // it may be another database
			seen, seenOn = unknown, c
		}
		hasLostTrack := seen == unknown || head < seen
		switch {
		case err != nil, head == seen:
		case hasLostTrack, head-seen > maxPolledEvents:
			s.subscribers.wakeAll()
		default:
			err = s.wakeConcerned(attempt, seen, head)
		}
		cancel()
		interval := pollInterval
		seen = head
		if err != nil {
			seen, interval = unknown, failingPollInterval
		}
		beginsOutage := err != nil && !wasFailing
		if beginsOutage && ctx.Err() == nil {
			s.subscribers.wakeAll()
		}
		wasFailing = err != nil
		clock.Sleep(ctx, interval)
	}
}

func (s *Store) wakeConcerned(ctx context.Context, after, upTo int64) error {
	stored, err := read(ctx, s, "SELECT cluster, namespace, uid FROM events WHERE seq > ? AND seq <= ?", values{after, upTo}, func(rows *sql.Rows) (n news, err error) {
		err = rows.Scan(&n.Cluster, &n.Name, &n.uid)
		return n, err
	})
	distinct := map[news]bool{}
	for _, n := range stored {
		distinct[n], distinct[news{Namespace: n.Namespace}] = true, true
	}
	s.subscribers.mu.Lock()
	defer s.subscribers.mu.Unlock()
	for n := range distinct {
		for one := range s.subscribers.byUID[n.uid] {
			if one.scope.Covers(n.Namespace) {
				one.signal()
			}
		}
	}
	return err
}

func (all *subscribers) wakeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, some := range all.byUID {
		for one := range some {
			one.signal()
		}
	}
}

func (one *subscriber) signal() {
	chans.Notify(one.wake)
}
