package queue

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/paged"
)

// Limit is a sink's share of the saved state, dead letters included.
type Limit struct{ Events, Bytes int }

// defaultLimit protects etcd.
var defaultLimit = Limit{Events: 60_000, Bytes: 96 << 20}

// reservedForPending is room that dead letters cannot take, or a sink that works could get no events.
func (l Limit) reservedForPending() int { return l.Events / 60 }

// load is what an item takes of the limit in bytes, or of the limit in events if that is more.
func (l Limit) load(it *item) int { return max(it.size(), l.Bytes/l.Events) }

// backlog holds a sink's items twice: by destination and priority for eviction, and in pages for saving.
type backlog struct {
	limit         Limit
	pools         map[string]*pool
	parallel      int                               // for each destination
	items         *paged.Store[uint64, *item, Page] // by seq, and sized in bytes
	pending, dead int
	pendingIn     map[string]int // by namespace
	lastSeq       uint64
}

func newBacklog(limit Limit) *backlog {
	return &backlog{limit: limit, pools: map[string]*pool{}, pendingIn: map[string]int{}, parallel: 1, items: paged.New(pageBytes, freeze)}
}

func (b *backlog) add(it *item, address extension.Address) {
	p := b.pools[address.Pool]
	if p == nil {
		p = newPool(address.Pool, b.parallel)
		b.pools[p.name] = p
	}
	b.lastSeq++
	it.seq, it.to = b.lastSeq, p.destination(address.Destination, b.lastSeq)
	it.lane = cmp.Or(it.notification().Key, address.Lane, it.Body.Subject)
	it.element = it.to.listOf(it).PushBack(it)
	b.count(it, +1)
	b.items.Put(it.seq, it, it.size())
}

func (b *backlog) remove(it *item) {
	it.to.listOf(it).Remove(it.element)
	it.element = nil
	b.count(it, -1)
	b.items.Delete(it.seq)
}

// update applies a change that may alter the item's priority, and puts it last among its equals.
func (b *backlog) update(it *item, change func()) {
	it.to.listOf(it).Remove(it.element)
	b.count(it, -1)
	change()
	it.element = it.to.listOf(it).PushBack(it)
	b.count(it, +1)
	b.items.Put(it.seq, it, it.size())
}

func (b *backlog) count(it *item, sign int) {
	if it.DeadReason == "" {
		b.pending += sign
		namespace := it.Body.namespace()
		b.pendingIn[namespace] += sign
		if b.pendingIn[namespace] == 0 {
			delete(b.pendingIn, namespace)
		}
	} else {
		b.dead += sign
	}
	it.to.load += sign * b.limit.load(it)
	it.to.pool.load += sign * b.limit.load(it)
	it.to.updateEvictionOrder()
}

// release forgets a destination that is idle, and reports whether it did. A plain sink keeps its only one.
func (b *backlog) release(d *destination) bool {
	if isInUse := d.load > 0 || d.inFlight > 0; isInUse || d.pool.name == "" {
		return false
	}
	delete(d.pool.destinations, d.name)
	if len(d.pool.destinations) == 0 {
		delete(b.pools, d.pool.name)
	}
	return true
}

// nextToEvict returns the item to evict, or nil while the backlog is within its limits.
// Whoever holds the most loses events, so that a destination that is dead evicts nothing of another's.
func (b *backlog) nextToEvict() *item {
	if b.items.Len() <= b.limit.Events && b.items.Size() <= b.limit.Bytes {
		return nil
	}
	var fullest *pool
	for _, p := range b.pools {
		if fullest == nil || p.load > fullest.load {
			fullest = p
		}
	}
	return fullest.evictionOrder.first().nextToEvict(b.limit.reservedForPending())
}

func (b *backlog) destinations() iter.Seq[*destination] {
	return func(yield func(*destination) bool) {
		for _, p := range b.pools {
			for _, d := range p.destinations {
				if !yield(d) {
					return
				}
			}
		}
	}
}

func (b *backlog) oldestPending() (oldest *item) {
	for d := range b.destinations() {
		oldest = older(oldest, d.oldestPending())
	}
	return oldest
}

func (b *backlog) longestWait() time.Duration {
	if oldest := b.oldestPending(); oldest != nil {
		return time.Since(oldest.QueuedAt)
	}
	return 0
}

// filter returns the items that keep holds for, in the order they were accepted.
func (b *backlog) filter(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Collect(b.items.Values()), func(it *item) bool { return !keep(it) })
}

// restore fills an empty backlog. Pages keep their bounds, so that they encode as they were saved.
func (b *backlog) restore(saved [][]*item, address func(*item) extension.Address) {
	for _, items := range saved {
		b.items.StartPage()
		for _, it := range items {
			b.add(it, address(it))
		}
	}
	// A redelivered event has waited less than the ones saved after it.
	pending := b.filter((*item).isPending)
	slices.SortStableFunc(pending, func(x, y *item) int { return x.QueuedAt.Compare(y.QueuedAt) })
	for _, it := range pending {
		it.to.listOf(it).MoveToBack(it.element)
	}
}
