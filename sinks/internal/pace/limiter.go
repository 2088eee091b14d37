package pace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// Quota is a limit together with what the service counts it for, such as one token.
type Quota struct {
	limit Limit
	owner [sha256.Size]byte // a digest, because it may be a secret
}

// For returns the quota of what names stand for.
func (l Limit) For(names ...string) Quota {
	return Quota{l, sha256.Sum256(fmt.Appendf(nil, "%q", names))}
}

// Half returns a quota of half the size, under a name. Requests that wait for it before q leave the other half of q
// to the rest, however many they are.
func (q Quota) Half(name string) Quota {
	return Limit{max(q.limit.Requests/2, 1), q.limit.Per}.For(string(q.owner[:]), name)
}

// Limiter counts requests against quotas. The sinks of one kind share it, so that its counts outlast a reload.
// It saves nothing, and so suits limits over seconds. The zero value is ready for use.
type Limiter struct {
	mu       sync.Mutex
	counters map[Quota]*counter
}

// counter exists while a request waits for its quota, or counts against it.
type counter struct {
	// slots has an element for each request within the limit's span. Those that find it full get their turns in order.
	slots chan struct{}
	users int
}

// Wait returns when every quota has room for one more request, and counts that request.
// Callers must list quotas in the same order, since a request keeps its slots while it waits for the next.
func (l *Limiter) Wait(ctx context.Context, quotas ...Quota) error {
	for _, q := range quotas {
		c := l.join(q)
		select {
		case c.slots <- struct{}{}:
			// The span begins when the request does, which is on return.
			defer time.AfterFunc(q.limit.Per, func() { <-c.slots; l.leave(q) })
		case <-ctx.Done():
			l.leave(q)
			return ctx.Err()
		}
	}
	return ctx.Err() // the Lease may have run out meanwhile, which Err knows before Done does
}

// Allow counts a request if q has room for it now. It is for one that people can do without.
func (l *Limiter) Allow(q Quota) bool {
	c := l.join(q)
	select {
	case c.slots <- struct{}{}:
		time.AfterFunc(q.limit.Per, func() { <-c.slots; l.leave(q) })
		return true
	default:
		l.leave(q)
		return false
	}
}

// Check returns an [extension.Wait] if q has no room now. It is for a request that had better wait in the queue than in an attempt.
func (l *Limiter) Check(q Quota) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.counters[q]; c == nil || len(c.slots) < cap(c.slots) {
		return nil
	}
	return extension.Wait{Until: time.Now().Add(q.limit.Per / time.Duration(q.limit.Requests))}
}

func (l *Limiter) join(q Quota) *counter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counters == nil {
		l.counters = map[Quota]*counter{}
	}
	if l.counters[q] == nil {
		l.counters[q] = &counter{slots: make(chan struct{}, q.limit.Requests)}
	}
	l.counters[q].users++
	return l.counters[q]
}

func (l *Limiter) leave(q Quota) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counters[q].users--
	if l.counters[q].users == 0 {
		delete(l.counters, q)
	}
}
