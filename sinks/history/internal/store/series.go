package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// seriesRow is a row of the table series: the watcher's status as it was given, and what the history knows of past runs.
type seriesRow struct {
	SeriesKey
	// status is Forgotten until the first one comes.
	status event.Status
	// install wrote the status. rival is another that has one, since sharedAt.
	install, rival string
	sharedAt       int64

	past        past
	lastEventAt int64
	latest      []RunMark
}

// past is what is shown of a series that the watcher has forgotten. It is stored as JSON, so the names are part of the schema.
type past struct {
	LastSuccessAt int64      `json:"lastSuccessAt,omitempty"`
	LastRun       *event.Run `json:"lastRun,omitempty"`
	IsDeleted     bool       `json:"deleted,omitempty"`
	// Resolved is kept until the next alert, also for a series that the watcher knows.
	Resolved *event.Mark `json:"resolved,omitempty"`
}

func newSeriesRow(key SeriesKey) *seriesRow {
	return &seriesRow{SeriesKey: key, status: event.Status{Forgotten: true}}
}

// noteEvent takes each event once. Those of different Jobs come in any order.
func (s *seriesRow) noteEvent(e *event.Event) {
	s.lastEventAt = max(s.lastEventAt, seconds(e.Time))
	s.past.LastSuccessAt = max(s.past.LastSuccessAt, seconds(e.Data.Series.LastSuccessAt))
	if e.IsSuccess() {
		s.past.LastSuccessAt = max(s.past.LastSuccessAt, seconds(e.Time))
	}
	if e.Type == event.CronJobDeleted && s.Kind != event.SeriesNamed {
		hasCronJob := !s.status.NextRunAt.IsZero() || s.status.Has(event.StateSuspended)
		isCreatedAgain := hasCronJob && time.UnixMicro(s.status.Revision).Unix() > seconds(e.Time)
		s.past.IsDeleted = !isCreatedAgain
	}
}

// setStatus also keeps what will still hold once the watcher has forgotten the series.
func (s *seriesRow) setStatus(status *event.Status) {
	s.status = *status
	if status.Alert != nil || status.Resolved != nil {
		s.past.Resolved = status.Resolved
	}
	if status.Forgotten {
		return
	}
	s.past.LastSuccessAt = max(s.past.LastSuccessAt, seconds(status.LastSuccessAt))
	if run := status.LastRun; run != nil && run.Outcome != event.OutcomeUnfinished {
		s.noteLastRun(*run)
	}
	mayHideDeletion := status.NextRunAt.IsZero() && (status.State.IsTrouble() || status.Running+status.Queued > 0)
	if !mayHideDeletion {
		s.past.IsDeleted = status.State == event.StateDeleted
	}
}

func (s *seriesRow) noteLastRun(run event.Run) {
	last := s.past.LastRun
	if last == nil || run.CreatedAt.After(last.CreatedAt) {
		s.past.LastRun = &run
		return
	}
	// A status can have the verdict before the events do.
	takesVerdictBack := run.UID == last.UID && run.Outcome == event.OutcomeUnfinished && last.Outcome != event.OutcomeUnknown && last.Outcome != run.Outcome
	if run.CreatedAt.Equal(last.CreatedAt) && !takesVerdictBack {
		s.past.LastRun = &run
	}
}

// present is the status to show.
func (s *seriesRow) present() event.Status {
	status := s.status
	if status.Forgotten {
		lastSuccessAt := timeOf(s.past.LastSuccessAt)
		status = event.Status{Revision: status.Revision, Forgotten: true, State: event.AtRest(lastSuccessAt), LastSuccessAt: lastSuccessAt, LastRun: s.past.LastRun}
		if s.past.IsDeleted {
			status.State = event.StateDeleted
		}
	}
	status.Cluster, status.SeriesKey, status.Resolved = s.Cluster, s.inCluster(), nil
	if resolved := s.past.Resolved; resolved != nil && !status.LastSuccessAt.After(resolved.At) {
		status.Resolved = resolved
	}
	return status
}

// activeAt is the time of its latest event or run.
func (s *seriesRow) activeAt() int64 {
	at := max(s.lastEventAt, s.past.LastSuccessAt)
	for _, run := range []*event.Run{s.past.LastRun, s.status.LastRun} {
		if run != nil {
			at = max(at, seconds(run.CreatedAt), seconds(run.FinishedAt))
		}
	}
	return at
}

func (s *seriesRow) runChanged(run *runRow) {
	mark := run.mark()
	s.noteLastRun(event.Run{UID: run.uid, Name: run.jobName, Outcome: run.outcome, CreatedAt: mark.CreatedAt, StartedAt: mark.StartedAt, FinishedAt: mark.EndedAt})
	if i := s.placeOfRun(run); i >= 0 {
		mark.Pace = s.latest[i].Pace
	}
	s.dropRun(run)
	if mark.IsUnrecorded { // it would count as a failure
		return
	}
	s.latest = append(s.latest, mark)
	slices.SortFunc(s.latest, func(a, b RunMark) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.UID, a.UID)) })
	s.latest = s.latest[:min(len(s.latest), LatestRuns)]
}

// placeOfRun is its index among the latest, or -1.
func (s *seriesRow) placeOfRun(run *runRow) int {
	return slices.IndexFunc(s.latest, func(m RunMark) bool { return m.UID == run.uid })
}

// dropRun reports whether the run was among the latest.
func (s *seriesRow) dropRun(run *runRow) bool {
	i := s.placeOfRun(run)
	if i >= 0 {
		s.latest = slices.Delete(s.latest, i, i+1)
	}
	return i >= 0
}
