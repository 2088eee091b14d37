package sinks

import "time"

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
	share

	fresh, retrying ranking[lane]
	breaker         breaker
	inFlight        int

	// What its pool ranks it by.
	turn     time.Time
	turnSeq  uint64
	inLine   seat[destination]
	troubled bool
	firstSeq uint64
	inShares seat[destination]
}

// pool is the destinations of one tenant. However many they are, they crowd out no other pool.
type pool struct {
	name         string
	destinations map[string]*destination
	parallel     int // for each destination

	working, down     ranking[destination] // by turn
	sending, probing  int                  // attempts in flight, at each of the two
	nextProbe         time.Time
	load              int
	firstToLoseEvents ranking[destination]

	complaint complaint
}

func newPool(name string, parallel int) *pool {
	p := &pool{name: name, parallel: parallel, destinations: map[string]*destination{}}
	p.working.before, p.down.before = (*destination).goesBefore, (*destination).goesBefore
	p.firstToLoseEvents.before = (*destination).losesBefore
	return p
}

func (p *pool) destination(name string, seq uint64) *destination {
	d := p.destinations[name]
	if d == nil {
		d = &destination{name: name, pool: p, firstSeq: seq}
		d.fresh.before, d.retrying.before = (*lane).goesBefore, (*lane).goesBefore
		d.inLine.member, d.inShares.member = d, d
		p.destinations[name] = d
	}
	return d
}

// next returns the destination that may be tried soonest, and when. It is nil if none may until something changes.
func (p *pool) next() (next *destination, turn time.Time) {
	if d := p.working.first(); d != nil && p.sending < poolWidth*p.parallel {
		next, turn = d, d.turn
	}
	if d := p.down.first(); d != nil && p.probing < p.parallel {
		if probeAt := later(d.turn, p.nextProbe); next == nil || probeAt.Before(turn) {
			next, turn = d, probeAt
		}
	}
	return next, turn
}

func (d *destination) goesBefore(other *destination) bool {
	if !d.turn.Equal(other.turn) {
		return d.turn.Before(other.turn)
	}
	return d.turnSeq < other.turnSeq
}

func (d *destination) losesBefore(other *destination) bool {
	switch {
	case d.troubled != other.troubled:
		return d.troubled
	case d.load != other.load:
		return d.load > other.load
	}
	return d.firstSeq < other.firstSeq
}

// schedule gives the destination its place in line, after a change to its lanes, breaker or attempts.
func (d *destination) schedule() {
	d.inLine.leave()
	if d.inFlight >= d.pool.parallel || d.inFlight > 0 && d.breaker.isDown() {
		return
	}
	l := d.nextLane(time.Time{})
	if l == nil {
		return
	}
	d.turn, d.turnSeq = d.breaker.turn(l), l.items[0].seq
	if d.breaker.isDown() {
		d.inLine.join(&d.pool.down)
	} else {
		d.inLine.join(&d.pool.working)
	}
}

// nextLane returns the lane to try at now, or else the one whose turn comes soonest.
func (d *destination) nextLane(now time.Time) *lane {
	// After a failure a new event goes first, so that events that always fail cannot starve the rest.
	first, second := d.retrying.first(), d.fresh.first()
	if d.breaker.failures > 0 {
		first, second = second, first
	}
	if first == nil || second != nil && d.breaker.turn(first).After(later(now, d.breaker.turn(second))) {
		return second
	}
	return first
}

// weigh gives the destination its place among those that lose events at the limit.
func (d *destination) weigh() {
	d.inShares.leave()
	d.troubled = d.dead() > 0 || d.breaker.failures > 0
	if d.load > 0 {
		d.inShares.join(&d.pool.firstToLoseEvents)
	}
}
