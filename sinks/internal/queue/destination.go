package queue

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

const (
	// A pool may have this many times a destination's attempts in flight, so that some that hang leave room.
	poolWidth = 8
	// After a probe has failed, the pool's next one waits this long: a thousand dead URLs may be one dead server.
	probeGap = 50 * time.Millisecond
)

// destination is one place that a sink sends to. Most sinks have one; callbacks have one for
// each URL, and Slack one for each channel. It exists while it holds an event or has an attempt in flight.
type destination struct {
	name string
	pool *pool
	// shares is a set, and the two heaps hold those that have a lane of that sort.
	shares          map[*share]struct{}
	fresh, retrying indexedHeap[share]
	waitingLanes    int
	results         uint64

	breaker  breaker
	inFlight int
	// failing is the state of the breaker that the shares are ordered by.
	failing bool

	// What its pool orders it by.
	dueAt         time.Time
	dueSeq        uint64
	scheduleEntry heapEntry[destination]
}

// pool is the destinations that share a limit on requests. However many they are, they crowd out no other pool.
type pool struct {
	name         string
	destinations map[string]*destination
	parallel     int // for each destination

	working, down    indexedHeap[destination] // by dueAt
	sending, probing int                      // attempts in flight, at each of the two
	nextProbe        time.Time

	loggedFailure loggedFailure
}

func newPool(name string, parallel int) *pool {
	p := &pool{name: name, parallel: parallel, destinations: map[string]*destination{}}
	p.working.less, p.down.less = (*destination).dueBefore, (*destination).dueBefore
	return p
}

func (p *pool) destination(name string) *destination {
	d := p.destinations[name]
	if d == nil {
		d = &destination{name: name, pool: p, shares: map[*share]struct{}{}}
		d.fresh.less, d.retrying.less = (*share).goesBefore, (*share).retriesBefore
		d.scheduleEntry.value = d
		p.destinations[name] = d
	}
	return d
}

// next returns the destination that may be tried soonest, and when. It is nil if none may until something changes.
func (p *pool) next() (next *destination, dueAt time.Time) {
	if d := p.working.first(); d != nil && p.sending < poolWidth*p.parallel {
		next, dueAt = d, d.dueAt
	}
	if d := p.down.first(); d != nil && p.probing < p.parallel {
		if probeAt := clock.Later(d.dueAt, p.nextProbe); next == nil || probeAt.Before(dueAt) {
			next, dueAt = d, probeAt
		}
	}
	return next, dueAt
}

func (d *destination) dueBefore(other *destination) bool {
	if !d.dueAt.Equal(other.dueAt) {
		return d.dueAt.Before(other.dueAt)
	}
	return d.dueSeq < other.dueSeq
}

// schedule updates the destination's position in its pool, after a change to its lanes, breaker or attempts.
func (d *destination) schedule() {
	d.scheduleEntry.remove()
	isBeingProbed := d.inFlight > 0 && d.breaker.isDown()
	if isBeingProbed || d.inFlight >= d.pool.parallel {
		return
	}
	l := d.nextLane(time.Time{})
	if l == nil {
		return
	}
	d.dueAt, d.dueSeq = d.breaker.dueAt(l), l.items[0].seq
	if d.breaker.isDown() {
		d.scheduleEntry.push(&d.pool.down)
	} else {
		d.scheduleEntry.push(&d.pool.working)
	}
}

// isDue reports whether an attempt may begin at now.
func (d *destination) isDue(now time.Time) bool {
	return d.scheduleEntry.heap != nil && !d.dueAt.After(now)
}

// nextLane returns the lane to try at now, or else the one that is due soonest.
func (d *destination) nextLane(now time.Time) *lane {
	first, second := d.nextRetry(), d.nextFresh()
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	// After a failure a new event goes first, so that events that always fail cannot starve the rest.
	if d.breaker.failures > 0 || second.share().goesBefore(first.share()) {
		first, second = second, first
	}
	if secondCanGoAt := clock.Later(now, d.breaker.dueAt(second)); d.breaker.dueAt(first).After(secondCanGoAt) {
		return second
	}
	return first
}

func (d *destination) nextFresh() *lane {
	if s := d.fresh.first(); s != nil {
		return s.fresh.first()
	}
	return nil
}

func (d *destination) nextRetry() *lane {
	if s := d.retrying.first(); s != nil {
		return s.retrying.first()
	}
	return nil
}

// updateEvictionOrder follows a change to the breaker.
func (d *destination) updateEvictionOrder() {
	if failing := d.breaker.failures > 0; failing != d.failing {
		d.failing = failing
		for s := range d.shares {
			s.updateEvictionOrder()
		}
	}
}
