package queue

import (
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// SetRoute takes nil for a sink that has left the config. For one that is back, it takes the unrouted events out and returns them.
func (q *Queue) SetRoute(r *route.Route) (unrouted []event.Notice) {
	q.mu.Lock()
	defer q.mu.Unlock()
	replaced := r != nil && (q.route == nil || q.route.Instance != r.Instance)
	addressesChange := replaced && (q.route == nil || !q.route.AddressesLike(r.Instance))
	q.needsReindex = q.needsReindex || addressesChange
	if replaced || r == nil {
		q.status.Problem = ""
	}
	q.route = r
	unrouted = q.applyPresence()
	if replaced {
		q.backlog.parallel = r.Parallel
		for _, p := range q.backlog.pools {
			p.parallel = r.Parallel
		}
		q.retryNow()
		q.reindex()
	}
	q.wake()
	return unrouted
}

// reindex moves events to the lanes and destinations of another sort of sink, once no attempt has any of them.
func (q *Queue) reindex() {
	if q.needsReindex && q.inFlight == 0 {
		q.index([][]*item{slices.Collect(q.backlog.items.Values())})
		q.needsReindex, q.status.LastError = false, ""
		q.changed()
	}
}
