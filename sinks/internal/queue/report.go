package queue

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// ReportHeldBack accounts for an event that is not queued, because a person need not hear of it.
func (q *Queue) ReportHeldBack(e *event.Event, reason string) {
	q.reportHeldBack(unqueued(e), reason)
}

// ReportRefused accounts for an event that is not queued, because its Job asked for a destination that it may not use.
func (q *Queue) ReportRefused(e *event.Event, err error) {
	q.metrics.refused.Inc()
	q.report(unqueued(e), extension.Dropped, err.Error())
	q.log.Warn("destination refused; the event is not sent there", "id", e.ID, "type", e.Type.Short(), "job", e.Subject, "err", err)
}

// ReportUnencodable accounts for an event that is not queued, because JSON cannot hold it.
func (q *Queue) ReportUnencodable(e *event.Event, err error) {
	q.reportDropped(newBody(e, nil), "it cannot be encoded: "+err.Error())
}

// ShowProblem takes nil once the problem is over. It passes over one from a sink that a reload has replaced.
func (q *Queue) ShowProblem(from *route.Route, problem error) {
	var text string
	if problem != nil {
		text = route.ClipError(from.Settings.Redact(problem.Error()))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.route == nil || q.route.Instance != from.Instance || text == q.status.Problem:
		return
	case text == "":
		q.log.Info("the sink's problem is over")
	default:
		q.log.Warn("the sink has a problem", "err", text)
	}
	q.status.Problem = text
	q.changed()
}

func unqueued(e *event.Event) *item { return &item{SavedEvent: &SavedEvent{Body: newBody(e, nil)}} }

func (q *Queue) reportDropped(b *Body, reason string) {
	q.metrics.dropped.WithLabelValues(b.Type.Short()).Inc()
	q.log.Error("event dropped", "id", b.ID, "type", b.Type.Short(), "job", b.Subject, "reason", reason)
}

func (q *Queue) reportHeldBack(it *item, reason string) {
	q.metrics.attempts.WithLabelValues(resultQuiet).Inc()
	q.report(it, extension.HeldBack, reason)
	q.log.Debug("event kept quiet", "id", it.Body.ID, "job", it.Body.Subject, "reason", reason)
}

func (q *Queue) reportSuperseded(it *item) {
	q.reportHeldBack(it, "its alert had ended when it was redelivered")
	q.log.Info("a dead letter is not sent, because its alert has ended since", "id", it.Body.ID, "type", it.Body.Type.Short(), "job", it.Body.Subject)
}

// report tells Options.Report how far the item has come. Without a reason, it repeats the last one.
func (q *Queue) report(it *item, state extension.RecordState, reason string) {
	q.reportAt(it, it.channel(), state, reason)
}

// channel is empty unless a sink for people has several.
func (it *item) channel() string {
	if it.share == nil || it.Alert == nil {
		return ""
	}
	return it.share.to.pool.name
}

func (q *Queue) reportAt(it *item, channel string, state extension.RecordState, reason string) {
	// Nobody is told of an expiry, a report is about no run, and the sink's filters may yet leave an unrouted event out.
	if action := it.notification().Action; action == alert.Expire || action == alert.Report || it.Unrouted {
		return
	}
	if reason != "" {
		it.lastReason = route.ClipError(reason)
	}
	key := extension.RecordKey{Cluster: it.Body.cluster, UID: it.Body.uid, EventID: it.Body.ID, Sink: q.name}
	q.reported(extension.Record{RecordKey: key, Namespace: it.Body.namespace, State: state, Attempts: int(it.attempts), At: time.Now().UTC(), Reason: it.lastReason, To: channel})
}
