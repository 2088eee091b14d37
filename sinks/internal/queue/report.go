package queue

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// recordDelay lets most deliveries end before they are first written, and gathers them into one write.
	recordDelay = 250 * time.Millisecond
	// A history whose oldest pending event has waited this long is behind.
	behindAfter = 30 * time.Second
)

// Recorders are the sinks that keep a history. All queues of a dispatcher share them.
type Recorders struct {
	// Cluster and TimeZone are set before any queue runs.
	Cluster, TimeZone string
	// IsBlind is set while the leader cannot watch all that it should.
	IsBlind atomic.Bool
	queues  atomic.Pointer[[]*Queue] // nil if there are none
}

// Choose takes the queues of the config. It must not be called during SetRoute.
func (r *Recorders) Choose(queues []*Queue) {
	chosen := slices.DeleteFunc(slices.Clone(queues), func(q *Queue) bool { return q.route.Recorder == nil })
	if len(chosen) == 0 {
		r.queues.Store(nil)
	} else {
		r.queues.Store(&chosen)
	}
}

// recordedBy is empty for a sink that is itself a recorder.
func (q *Queue) recordedBy() []*Queue {
	queues := q.recorders.queues.Load()
	if queues == nil || q.route != nil && q.route.Recorder != nil {
		return nil
	}
	return *queues
}

func (q *Queue) recordKey(e *event.Event) extension.RecordKey {
	key := extension.RecordKey{Cluster: e.Data.Cluster, EventID: e.ID, Sink: q.name}
	if e.Data.Job != nil {
		key.UID = e.Data.Job.UID
	} else if e.Data.CronJob != nil {
		key.UID = e.Data.CronJob.UID
	}
	return key
}

// recordUnqueued is for an event that gets no item.
func (q *Queue) recordUnqueued(e *event.Event, state extension.RecordState, reason string) {
	for _, recorder := range q.recordedBy() {
		recorder.addRecord(extension.Record{RecordKey: q.recordKey(e), State: state, At: time.Now().UTC(), Reason: route.ClipError(reason)})
	}
}

// recordQueued spares a new item the decoding that recordOf would need.
func (q *Queue) recordQueued(it *item, e *event.Event) {
	if len(q.recordedBy()) > 0 {
		it.record = &extension.Record{RecordKey: q.recordKey(e)}
		q.record(it, extension.Pending, "")
	}
}

// recordOf returns nil if the item is not recorded. Nobody is told of an expiry, and a held item has yet to pass the filters.
func (q *Queue) recordOf(it *item) *extension.Record {
	if len(q.recordedBy()) == 0 || it.held || it.notification().Action == alert.Expire {
		return nil
	}
	if it.record == nil {
		if envelope, err := it.envelope(); err == nil {
			it.record = &extension.Record{RecordKey: q.recordKey(&envelope.Event)}
		}
	}
	return it.record
}

// record keeps the item's last reason if it is given none.
func (q *Queue) record(it *item, state extension.RecordState, reason string) {
	r := q.recordOf(it)
	if r == nil {
		return
	}
	r.State, r.At = state, time.Now().UTC()
	if reason != "" {
		r.Reason = route.ClipError(reason)
	}
	for _, recorder := range q.recordedBy() {
		recorder.addRecord(*r)
	}
}

// recordAttempt comes before the queue acts on the result, which may give the item up.
func (q *Queue) recordAttempt(it *item, result route.Result) {
	r := q.recordOf(it)
	switch {
	case r == nil, result.Wait != nil:
	case result.Skipped != "":
		q.record(it, extension.HeldBack, string(result.Skipped))
	case result.Failure == nil:
		r.Attempts++
		q.record(it, extension.Delivered, "")
	case it.isPending():
		r.Attempts++
		q.record(it, extension.Pending, result.Failure.Error())
	}
}

// addRecord is called under the lock of another queue, so it must not take its own.
func (q *Queue) addRecord(r extension.Record) {
	dropped := q.records.add(r)
	if dropped > 0 {
		q.log.Warn("too many records of deliveries wait for the history; the oldest are dropped", "dropped", dropped)
	}
	q.changes.Add(1)
}

// writeRecords runs until ctx ends. It logs no failure, because the sink's events and reports meet the same.
func (q *Queue) writeRecords(ctx context.Context, recorder extension.Recorder) {
	for failures := 0; ctx.Err() == nil; {
		records, more := q.records.oldest()
		if len(records) == 0 {
			select {
			case <-ctx.Done():
			case <-q.records.added:
				clock.Sleep(ctx, recordDelay)
			}
			continue
		}
		if err := recorder.Record(ctx, records); err != nil {
			failures++
			clock.Sleep(ctx, backoff(failures))
			continue
		}
		failures = 0
		q.records.remove(records)
		q.changes.Add(1)
		if !more {
			clock.Sleep(ctx, recordDelay)
		}
	}
}

func (q *Queue) leader() extension.Leader {
	return extension.Leader{Cluster: q.recorders.Cluster, TimeZone: q.recorders.TimeZone, IsCurrent: func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		oldest := q.backlog.oldestPending()
		return !q.recorders.IsBlind.Load() && (oldest == nil || time.Since(oldest.queuedAt) < behindAfter)
	}}
}
