package sinks

import (
	"cmp"
	"container/list"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// item is one event that one sink has not taken. It is held encoded, which is far smaller.
type item struct {
	id        string
	eventType event.Type
	subject   string
	body      []byte
	// decoded spares the first attempt the decoding, for a sink that keeps up.
	decoded  atomic.Pointer[event.Event]
	hints    *savedHints // nil if there are none
	followUp bool
	queuedAt time.Time
	deadFor  string // why it is a dead letter; empty while it is pending

	to    *destination
	lane  string
	seq   uint64
	page  *page
	place *list.Element // nil once it has left the backlog
}

func (it *item) isPending() bool { return it.place != nil && it.deadFor == "" }

func (it *item) size() int {
	if h := it.hints; h != nil {
		return len(it.body) + len(h.Callback) + len(h.SlackChannel) + len(h.SlackMention)
	}
	return len(it.body)
}

// load is what the item takes of whichever of the backlog's two limits it weighs more on, in bytes.
func (it *item) load() int { return max(it.size(), maxBacklogBytes/maxBacklogEvents) }

func (it *item) letter() (letter ability.Letter, err error) {
	e := it.decoded.Swap(nil)
	if e == nil {
		e = &event.Event{}
		err = json.Unmarshal(it.body, e)
	}
	return ability.Letter{Event: *e, Hints: it.hints.hints(), FollowUp: it.followUp}, err
}

// ownCopy shares nothing with e, because a sink may change the event that it is given.
func ownCopy(e *event.Event) *event.Event {
	e = new(*e)
	data := &e.Data
	data.Job, data.CronJob, data.Cause, data.Progress = copyOf(data.Job), copyOf(data.CronJob), copyOf(data.Cause), copyOf(data.Progress)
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

// rank is the order in which events are given up at the limit.
type rank int

const (
	deadRoutine rank = iota
	pendingRoutine
	deadVerdict
	pendingVerdict
	ranks
)

func (it *item) rank() rank {
	r := deadRoutine
	if it.eventType.IsVerdict() {
		r = deadVerdict
	}
	if it.deadFor == "" {
		r++
	}
	return r
}

// share is one destination's part of the backlog.
type share struct {
	ranked [ranks]list.List // of *item, longest there first
	load   int
}

func (s *share) first(r rank) *item {
	if front := s.ranked[r].Front(); front != nil {
		it, _ := front.Value.(*item)
		return it
	}
	return nil
}

func (s *share) pending() int { return s.ranked[pendingRoutine].Len() + s.ranked[pendingVerdict].Len() }

func (s *share) dead() int { return s.ranked[deadRoutine].Len() + s.ranked[deadVerdict].Len() }

func (s *share) oldestPending() *item { return older(s.first(pendingRoutine), s.first(pendingVerdict)) }

// leastMissed returns the item to give up first.
func (s *share) leastMissed() *item {
	for r := range ranks {
		if it := s.first(r); it != nil && (r != pendingRoutine || s.dead() == 0 || s.pending() > reservedForPending) {
			return it
		}
	}
	return nil
}
