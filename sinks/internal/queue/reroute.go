package queue

import "github.com/jobherald/jobherald/sinks/internal/route"

// SetRoute takes nil for a sink that has left the config. For one that is back, it returns the events that were held for it.
func (q *Queue) SetRoute(r *route.Route) []Held {
	q.mu.Lock()
	defer q.mu.Unlock()
	replaced := r != nil && (q.route == nil || q.route.Instance != r.Instance)
	q.needsReindex = q.needsReindex || replaced && (q.route == nil || !q.route.AddressesLike(r.Instance))
	q.route = r
	held := q.applyPresence()
	q.fitAlertsToRoute()
	if replaced {
		q.backlog.parallel = r.Parallel
		for _, p := range q.backlog.pools {
			p.parallel = r.Parallel
		}
		q.retryNow()
		q.reindex()
	}
	q.notify()
	return held
}

// reindex moves events to the lanes and destinations of another sort of sink, once no attempt has any of them.
func (q *Queue) reindex() {
	if q.needsReindex && q.inFlight == 0 {
		q.index([][]*item{q.backlog.filter(func(*item) bool { return true })})
		q.needsReindex, q.status.LastError = false, ""
		q.changes.Add(1)
	}
}
