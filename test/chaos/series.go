package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// pagedLabel marks the runs that the pager gets. It could not keep up with all.
const pagedLabel = "paged"

type plannedRun struct {
	kind, name string
	// series is empty for a run that is alone in its series.
	series string
	// at counts from the end of the series' run before, if there is one.
	at, runsFor time.Duration
	verdict     event.Type
	// A run that isStuck does not start until someone has been paged. If it is to be aborted, it never does.
	isStuck, isPaged, ttlZero bool
}

func (r plannedRun) seriesName() string { return cmp.Or(r.series, r.name) }

func (r plannedRun) annotations() map[string]string {
	annotations := map[string]string{}
	if r.series != "" {
		annotations["jobherald/series"] = r.series
	}
	if r.isStuck {
		annotations["jobherald/start-within"] = "1s"
	}
	return annotations
}

// plannedSeries has the runs of one series, in order.
type plannedSeries []plannedRun

func (s plannedSeries) hasTrouble() bool {
	return slices.ContainsFunc(s, func(r plannedRun) bool { return r.isStuck || r.verdict == event.JobFailed })
}

func (s plannedSeries) endsFailing() bool { return s[len(s)-1].verdict == event.JobFailed }

// courses are what the paged series go through. Each ends well, and none fails after a recovery, which would flap for half an hour.
func courses() []plannedSeries {
	succeeds, fails, isAborted := plannedRun{verdict: event.JobSucceeded}, plannedRun{verdict: event.JobFailed}, plannedRun{verdict: event.JobAborted}
	stuckAnd := func(r plannedRun) plannedRun { r.isStuck = true; return r }
	return []plannedSeries{
		{fails, succeeds},
		{stuckAnd(succeeds)},
		{fails, fails, succeeds},
		{stuckAnd(isAborted)},
		{succeeds, isAborted, succeeds},
		{stuckAnd(fails), succeeds},
		{stuckAnd(isAborted), succeeds},
	}
}

// planOneOffs spreads the runs evenly. Those that fail are left so.
func planOneOffs(random *rand.Rand, kind string, count int, span time.Duration) (all []plannedSeries) {
	verdicts := []event.Type{event.JobSucceeded, event.JobSucceeded, event.JobSucceeded, event.JobFailed, event.JobFailed, event.JobAborted}
	for i := range count {
		all = append(all, plannedSeries{{
			kind: kind, name: fmt.Sprint(strings.ToLower(kind), "-", i), at: span * time.Duration(i) / time.Duration(count),
			runsFor: within(random, longestRun), ttlZero: i%2 == 0, verdict: verdicts[random.IntN(len(verdicts))],
		}})
	}
	return all
}

// planPaged gives the series their courses and kinds by turns, so that a few cover them all.
func planPaged(random *rand.Rand, count int, span time.Duration) (all []plannedSeries) {
	for i := range count {
		name, runs := fmt.Sprint("series-", i), courses()[i%len(courses())]
		for n := range runs {
			r := &runs[n]
			r.kind, r.name, r.isPaged = [...]string{kindJob, kindWorkflow}[i/len(courses())%2], name, true
			r.at, r.runsFor, r.ttlZero = within(random, longestPause), within(random, longestRun), random.IntN(2) == 0
			if len(runs) > 1 {
				r.name, r.series = fmt.Sprint(name, "-run-", n), name
			}
		}
		runs[0].at = span * time.Duration(i) / time.Duration(count)
		all = append(all, runs)
	}
	return all
}
