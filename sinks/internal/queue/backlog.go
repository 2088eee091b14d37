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

// backlog holds a sink's items twice: by namespace, destination and priority for eviction, and in pages for saving.
type backlog struct {
	limit         Limit
	pools         map[string]*pool
	tenants       map[string]*tenant
	parallel      int                               // for each destination
	items         *paged.Store[uint64, *item, Page] // by seq, and sized in bytes
	pending, dead int
	lastSeq       uint64
}

func newBacklog(limit Limit) *backlog {
	return &backlog{limit: limit, pools: map[string]*pool{}, tenants: map[string]*tenant{}, parallel: 1, items: paged.New(pageBytes, freeze)}
}

func (b *backlog) add(it *item, address extension.Address) {
	p := b.pools[address.Pool]
	if p == nil {
		p = newPool(address.Pool, b.parallel)
		b.pools[p.name] = p
	}
	t := b.tenants[it.Body.namespace]
	if t == nil {
		t = newTenant(it.Body.namespace)
		b.tenants[t.name] = t
	}
	b.lastSeq++
	it.seq, it.share = b.lastSeq, t.shareAt(p.destination(address.Destination), b.lastSeq)
	it.lane = cmp.Or(it.notification().Key, address.Lane, it.Body.Subject)
	b.link(it)
}

func (b *backlog) remove(it *item) {
	b.unlink(it)
	b.items.Delete(it.seq)
}

// update applies a change that may alter the item's priority, and puts it last among its equals.
func (b *backlog) update(it *item, change func(*SavedEvent)) {
	b.unlink(it)
	it.SavedEvent = new(*it.SavedEvent)
	change(it.SavedEvent)
	b.link(it)
}

func (b *backlog) link(it *item) {
	it.share.listOf(it).pushBack(it)
	b.count(it, +1)
	b.items.Put(it.seq, it, it.size())
}

func (b *backlog) unlink(it *item) {
	it.share.listOf(it).remove(it)
	b.count(it, -1)
}

func (b *backlog) count(it *item, sign int) {
	s, load := it.share, sign*b.limit.load(it)
	if it.DeadReason == "" {
		b.pending += sign
		s.tenant.pending += sign
	} else {
		b.dead += sign
		s.tenant.deadLoad += load
	}
	s.load += load
	s.tenant.load += load
	s.updateEvictionOrder()
}

// release forgets a share that is idle, and then its destination if that is too, which it reports. A plain sink keeps its only one.
func (b *backlog) release(s *share) bool {
	if isInUse := s.load > 0 || s.busyLanes > 0; isInUse {
		return false
	}
	d, t := s.to, s.tenant
	delete(d.shares, s)
	delete(t.shares, d)
	if len(t.shares) == 0 {
		delete(b.tenants, t.name)
	}
	if len(d.shares) > 0 || d.pool.name == "" {
		return false
	}
	delete(d.pool.destinations, d.name)
	if len(d.pool.destinations) == 0 {
		delete(b.pools, d.pool.name)
	}
	return true
}

// nextToEvict returns the item to evict, or nil while the backlog is within its limits. The namespace that
// holds most loses events, at a destination that fails before any other, and otherwise where it holds most.
func (b *backlog) nextToEvict() *item {
	if b.items.Len() <= b.limit.Events && b.items.Size() <= b.limit.Bytes {
		return nil
	}
	reserved := b.limit.reservedForPending()
	held := func(t *tenant) int { return t.load }
	if b.dead > 0 && b.pending <= reserved {
		held = func(t *tenant) int { return t.deadLoad }
	}
	var fullest *tenant
	for _, t := range b.tenants {
		if fullest == nil || held(t) > held(fullest) {
			fullest = t
		}
	}
	return fullest.evictionOrder.first().nextToEvict(reserved)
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
		for s := range d.shares {
			oldest = older(oldest, s.oldestPending())
		}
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
		it.share.listOf(it).remove(it)
		it.share.listOf(it).pushBack(it)
	}
}
