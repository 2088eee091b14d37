package report

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/paged"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxTallies has room for every alert that an instance can hold, and for its namespace.
	maxTallies     = 24_000
	talliesPerPage = 500
	maxCauseBytes  = 60
)

// Tally is what has happened since the last report: in a namespace, or to a series that has not simply been well.
// It is part of the saved state's format.
type Tally struct {
	// Runs is counted for a namespace, and the rest for a series.
	Runs     event.RunCounts `json:"runs,omitzero"`
	Failures int             `json:"failures,omitempty"`
	Slow     int             `json:"slow,omitempty"`
	Missed   int             `json:"missed,omitempty"`
	SlowRun  string          `json:"slowRun,omitempty"`
	// Was and Cause are of its last trouble, and HasRecovered means that good news has followed that.
	Was          event.State `json:"was,omitempty"`
	Cause        string      `json:"cause,omitempty"`
	HasRecovered bool        `json:"recovered,omitempty"`
}

// Page holds tallies by namespace, or by the key of their series.
type Page map[string]Tally

// with adds one of the series' events. Only a wanted one adds trouble, but a match that chose a failure seldom chooses its recovery.
func (t Tally) with(e *event.Event, isWanted bool) Tally {
	isGoodNews := e.IsSuccess() && e.Data.Series.ConsecutiveFailures == 0 || e.Type == event.CronJobRecovered || e.Type == event.JobUnstuck && t.Was == event.StateStuck
	t.HasRecovered = t.Was != "" && (t.HasRecovered || isGoodNews)
	var state event.State
	if e.IsTrouble() {
		state = e.Type.State()
	}
	switch {
	case !isWanted, state == event.StateRetrying:
	case state == event.StateOverdue, e.Data.Anomaly == event.AnomalySlow:
		if run := e.RunUID(); run != t.SlowRun { // one that is overdue may then be called slow too
			t.Slow, t.SlowRun = t.Slow+1, run
		}
	case state == event.StateMissed:
		t.Missed++
	case state != "":
		t.Was, t.Cause, t.HasRecovered = state, clip.Bytes.Head(e.Data.ShortCause(), maxCauseBytes), false
		if state == event.StateFailing {
			t.Failures++
		}
	}
	return t
}

// tallies holds them within a limit.
type tallies struct {
	*paged.Store[string, named, Page]
}

type named struct {
	Tally
	name string
}

func newTallies(saved []*Page) tallies {
	all := tallies{paged.New(talliesPerPage, func(values iter.Seq2[string, named]) Page {
		page := Page{}
		for name, value := range values {
			page[name] = value.Tally
		}
		return page
	})}
	for _, page := range saved {
		all.StartPage()
		for _, name := range slices.Sorted(maps.Keys(*page)) {
			all.put(name, (*page)[name])
		}
	}
	return all
}

func (all tallies) get(name string) Tally {
	value, _ := all.Get(name)
	return value.Tally
}

// put makes room at the limit. The namespace that holds most loses its earliest series, and keeps its totals.
func (all tallies) put(name string, t Tally) {
	if all.Len() >= maxTallies {
		all.Shrink(maxTallies*9/10, func(value named) (namespace string, rank int64) {
			namespace, _, isSeries := strings.Cut(value.name, "/")
			if isSeries {
				return namespace, 0
			}
			return namespace, 1
		})
	}
	all.Put(name, named{t, name}, 1)
}
