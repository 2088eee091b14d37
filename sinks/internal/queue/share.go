package queue

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

// tenant is what one namespace holds of a backlog. It exists while it has a share.
type tenant struct {
	name                    string
	shares                  map[*destination]*share
	pending, load, deadLoad int
	evictionOrder           indexedHeap[share]
}

func newTenant(name string) *tenant {
	t := &tenant{name: name, shares: map[*destination]*share{}}
	t.evictionOrder.less = (*share).evictsBefore
	return t
}

// share is what one namespace has at one destination. A destination's shares take turns, and a namespace's lose events at the limit.
// It exists while it holds an event or has a lane in an attempt.
type share struct {
	tenant   *tenant
	to       *destination
	firstSeq uint64
	evictionLists

	fresh, retrying indexedHeap[lane]
	busyLanes       int
	// turn is the destination's count of results at the share's latest. A new share has zero, and so goes next.
	turn    uint64
	triedAt time.Time

	failing                                  bool
	freshEntry, retryingEntry, evictionEntry heapEntry[share]
}

func (t *tenant) shareAt(to *destination, seq uint64) *share {
	s := t.shares[to]
	if s == nil {
		s = &share{tenant: t, to: to, firstSeq: seq}
		s.fresh.less, s.retrying.less = (*lane).dueBefore, (*lane).dueBefore
		s.freshEntry.value, s.retryingEntry.value, s.evictionEntry.value = s, s, s
		t.shares[to], to.shares[s] = s, struct{}{}
	}
	return s
}

// compareTurns is negative if s goes first. Counting the busy lanes makes one batch, or attempts side by side, go round the namespaces too.
func (s *share) compareTurns(other *share) int {
	return cmp.Or(cmp.Compare(s.busyLanes, other.busyLanes), cmp.Compare(s.turn, other.turn), cmp.Compare(s.firstSeq, other.firstSeq))
}

func (s *share) goesBefore(other *share) bool { return s.compareTurns(other) < 0 }

// retriesBefore takes a share's retries to be due no earlier than its last attempt, or many old ones would keep another's waiting.
func (s *share) retriesBefore(other *share) bool {
	dueAt := func(s *share) time.Time { return clock.Later(s.retrying.first().retryAt, s.triedAt) }
	return cmp.Or(dueAt(s).Compare(dueAt(other)), s.compareTurns(other)) < 0
}

func (s *share) evictsBefore(other *share) bool {
	switch {
	case s.failing != other.failing:
		return s.failing
	case s.load != other.load:
		return s.load > other.load
	}
	return s.firstSeq < other.firstSeq
}

// change applies an edit to the share's lanes or turn, and updates its position at its destination.
func (s *share) change(edit func()) {
	s.freshEntry.remove()
	s.retryingEntry.remove()
	s.to.waitingLanes -= s.fresh.Len() + s.retrying.Len()
	edit()
	s.to.waitingLanes += s.fresh.Len() + s.retrying.Len()
	if s.fresh.Len() > 0 {
		s.freshEntry.push(&s.to.fresh)
	}
	if s.retrying.Len() > 0 {
		s.retryingEntry.push(&s.to.retrying)
	}
	s.to.schedule()
}

// endTurn puts the share behind the others at its destination.
func (s *share) endTurn() {
	s.to.results++
	s.change(func() { s.turn = s.to.results })
}

// updateEvictionOrder updates the share's position among those of its namespace.
func (s *share) updateEvictionOrder() {
	s.evictionEntry.remove()
	s.failing = total(&s.dead) > 0 || s.to.failing
	if s.load > 0 {
		s.evictionEntry.push(&s.tenant.evictionOrder)
	}
}
