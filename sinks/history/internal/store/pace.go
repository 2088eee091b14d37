package store

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// The watcher learns durations only on request, because it alerts on them. A mark in a table needs less to go by.
const (
	minUsualRuns           = 3
	slowFactor, fastFactor = 3, 5
	paceMargin             = 10 * time.Second
)

// noUsual is the column usual of a run that has nothing to be compared with.
const noUsual = -1

// Durations returns those of the successes, in the order of the runs.
func Durations(runs []RunMark) (durations []time.Duration) {
	for _, run := range runs {
		if run.Outcome == event.OutcomeSucceeded {
			durations = append(durations, run.Duration())
		}
	}
	return durations
}

// UsualBefore is the median duration of the successes that were created before the run. It is nil without enough of them.
func UsualBefore(run RunMark, latest []RunMark) *time.Duration {
	earlier := Durations(slices.DeleteFunc(slices.Clone(latest), func(other RunMark) bool { return !other.CreatedAt.Before(run.CreatedAt) }))
	if len(earlier) < minUsualRuns {
		return nil
	}
	return new(Percentile(earlier, 50))
}

// paceOf is fast, slow or empty. It takes the data of a run's verdict, and usual may be nil.
func paceOf(data *event.Data, took time.Duration, usual *time.Duration) event.Anomaly {
	switch {
	case data.Anomaly == event.AnomalyFast, data.Anomaly == event.AnomalySlow:
		return data.Anomaly
	case data.Series != nil && data.Series.UsualDurationSeconds != nil: // the watcher has found it ordinary, and knows how much the series varies
		return ""
	case usual == nil, (took - *usual).Abs() < paceMargin:
		return ""
	case took > *usual*slowFactor:
		return event.AnomalySlow
	case took < *usual/fastFactor:
		return event.AnomalyFast
	}
	return ""
}

// Percentile goes by the nearest rank. It is zero for no durations.
func Percentile(durations []time.Duration, percent int) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(durations))[(len(durations)*percent+99)/100-1]
}

// notePace compares a success with those before it, once.
func (s *seriesRow) notePace(run *runRow, data *event.Data) {
	usual := UsualBefore(run.mark(), s.latest)
	if usual != nil {
		run.usual = int64(usual.Seconds())
	}
	if i := s.placeOfRun(run); i >= 0 {
		s.latest[i].Pace = paceOf(data, s.latest[i].Duration(), usual)
	}
}
