package queue

import (
	"cmp"
	"container/list"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// item is one event that one sink has not taken. It is held encoded, which is far smaller.
type item struct {
	*body
	// decoded spares the first attempt the decoding, for a sink that keeps up.
	decoded    atomic.Pointer[event.Event]
	hints      *event.Hints        // nil if there are none
	alert      *alert.Notification // nil unless the alert policy queued it
	queuedAt   time.Time
	deadReason string // why it is a dead letter; empty while it is pending
	deadAt     time.Time
	held       bool // see Held
	followUp   bool // the sink's filters left it out; only in state of format 2
	// maxBatch, if not zero, is the size of the largest batch that it may be in. It is set once a batch with it has made the sink panic.
	maxBatch int
	record   *extension.Record // nil unless there is a history

	to      *destination
	lane    string
	seq     uint64
	page    *page
	element *list.Element // nil once it has left the backlog
}

func (it *item) isPending() bool { return it.element != nil && it.deadReason == "" }

func (it *item) size() int {
	if h := it.hints; h != nil {
		return it.length + len(h.Callback) + len(h.SlackChannel) + len(h.SlackMention)
	}
	return it.length
}

// load is what the item takes of the backlog's limit in bytes, or of its limit in events if that is more.
func (it *item) load() int { return max(it.size(), maxBacklogBytes/maxBacklogEvents) }

func (it *item) envelope() (envelope extension.Envelope, err error) {
	e := it.decoded.Swap(nil)
	if e == nil {
		e = &event.Event{}
		text, textErr := it.MarshalJSON()
		err = cmp.Or(textErr, json.Unmarshal(text, e))
	}
	return extension.Envelope{Event: *e, Hints: hintsOf(it.hints), Alert: it.notification()}, err
}

func (it *item) notification() alert.Notification {
	if it.alert == nil {
		return alert.Notification{}
	}
	return *it.alert
}

// deepCopy shares nothing with e, because a sink may change the event that it is given.
func deepCopy(e *event.Event) *event.Event {
	e = new(*e)
	data := &e.Data
	data.Job, data.CronJob, data.Cause, data.Progress = copyOf(data.Job), copyOf(data.CronJob), copyOf(data.Cause), copyOf(data.Progress)
	data.Series = copyOf(data.Series)
	if series := data.Series; series != nil {
		series.UsualDurationSeconds = copyOf(series.UsualDurationSeconds)
	}
	if job := data.Job; job != nil {
		job.Labels, job.Annotations = maps.Clone(job.Labels), maps.Clone(job.Annotations)
		job.Owner, job.DurationSeconds, job.Completions = copyOf(job.Owner), copyOf(job.DurationSeconds), copyOf(job.Completions)
	}
	if data.CronJob != nil {
		data.CronJob.Labels = maps.Clone(data.CronJob.Labels)
	}
	if cause := data.Cause; cause != nil {
		cause.ExitCode, cause.Sidecars = copyOf(cause.ExitCode), slices.Clone(cause.Sidecars)
	}
	return e
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func bySeq(a, b *item) int { return cmp.Compare(a.seq, b.seq) }

// older takes nil for no item.
func older(a, b *item) *item {
	if a == nil || b != nil && b.queuedAt.Before(a.queuedAt) {
		return b
	}
	return a
}
