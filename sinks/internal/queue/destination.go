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
	evictionLists

	fresh, retrying indexedHeap[lane]
	breaker         breaker
	inFlight        int

	// What its pool orders it by.
	dueAt         time.Time
	dueSeq        uint64
	scheduleEntry heapEntry[destination]
	failing       bool
	firstSeq      uint64
	evictionEntry heapEntry[destination]
}

// pool is the destinations of one tenant. However many they are, they crowd out no other pool.
type pool struct {
	name         string
	destinations map[string]*destination
	parallel     int // for each destination

	working, down    indexedHeap[destination] // by dueAt
	sending, probing int                      // attempts in flight, at each of the two
	nextProbe        time.Time
	load             int
	evictionOrder    indexedHeap[destination]

	loggedFailure loggedFailure
}

func newPool(name string, parallel int) *pool {
	p := &pool{name: name, parallel: parallel, destinations: map[string]*destination{}}
	p.working.less, p.down.less = (*destination).dueBefore, (*destination).dueBefore
	p.evictionOrder.less = (*destination).evictsBefore
	return p
}

func (p *pool) destination(name string, seq uint64) *destination {
	d := p.destinations[name]
	if d == nil {
		d = &destination{name: name, pool: p, firstSeq: seq}
		d.fresh.less, d.retrying.less = (*lane).dueBefore, (*lane).dueBefore
		d.scheduleEntry.value, d.evictionEntry.value = d, d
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

func (d *destination) evictsBefore(other *destination) bool {
	switch {
	case d.failing != other.failing:
		return d.failing
	case d.load != other.load:
		return d.load > other.load
	}
	return d.firstSeq < other.firstSeq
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
	// After a failure a new event goes first, so that events that always fail cannot starve the rest.
	first, second := d.retrying.first(), d.fresh.first()
	if d.breaker.failures > 0 {
		first, second = second, first
	}
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	if secondCanGoAt := clock.Later(now, d.breaker.dueAt(second)); d.breaker.dueAt(first).After(secondCanGoAt) {
		return second
	}
	return first
}

// updateEvictionOrder updates the destination's position among those that lose events at the limit.
func (d *destination) updateEvictionOrder() {
	d.evictionEntry.remove()
	d.failing = total(&d.dead) > 0 || d.breaker.failures > 0
	if d.load > 0 {
		d.evictionEntry.push(&d.pool.evictionOrder)
	}
}
