package auth

import (
	"context"
	"errors"
	"sync"
	"time"
)

// The limits on waits and streams that are open at once. One caller cannot take all.
const (
	MaxOpen          = 4000
	MaxOpenPerCaller = 2000
)

const recheckEvery = time.Second

// The errors of KeepOpen, and the causes with which its context ends, beside ErrUnauthenticated.
var (
	ErrTooManyOpen = errors.New("too many waits and streams are open")
	ErrClosed      = errors.New("the server is shutting down")
)

// openRequests counts the waits and streams.
type openRequests struct {
	closed context.Context
	close  context.CancelFunc

	mu       sync.Mutex
	total    int
	byCaller map[string]int
}

// Close ends every wait and stream, and each later one at once.
func (g *Gate) Close() { g.open.close() }

// Open returns the number of waits and streams.
func (g *Gate) Open() int {
	g.open.mu.Lock()
	defer g.open.mu.Unlock()
	return g.open.total
}

// KeepOpen counts a wait or a stream against the limits until release is called.
// The context that it returns ends when the token is revoked, and when the gate closes.
func (c *Caller) KeepOpen(ctx context.Context) (open context.Context, release func(), err error) {
	if !c.gate.open.add(c) {
		return nil, nil, ErrTooManyOpen
	}
	open, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.gate.open.closed, func() { cancel(ErrClosed) })
	// A timer, and no goroutine, because thousands may be open.
	var recheck func()
	recheck = func() {
		if open.Err() != nil {
			return
		}
		_, err := c.gate.Authenticate(open, c.token)
		if errors.Is(err, ErrUnauthenticated) {
			cancel(err)
			return
		}
		time.AfterFunc(recheckEvery, recheck)
	}
	time.AfterFunc(recheckEvery, recheck)
	return open, func() {
		stop()
		cancel(nil)
		c.gate.open.remove(c)
	}, nil
}

func (o *openRequests) add(c *Caller) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	hasUsedItsShare := !c.Anonymous && o.byCaller[c.Name] >= MaxOpenPerCaller
	if o.total >= MaxOpen || hasUsedItsShare {
		return false
	}
	if o.byCaller == nil {
		o.byCaller = map[string]int{}
	}
	o.total++
	o.byCaller[c.Name]++
	return true
}

func (o *openRequests) remove(c *Caller) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total--
	o.byCaller[c.Name]--
	if o.byCaller[c.Name] == 0 {
		delete(o.byCaller, c.Name)
	}
}
