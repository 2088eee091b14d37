package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// A trend compares the latest successes with the earliest of those that a series keeps, from three to ten of each.
const (
	minTrendRuns, maxTrendRuns = 3, 10
	trendFactor, trendMargin   = 1.2, 5 * time.Second
)

// figure is one tile of a series. URL may be empty.
type figure struct {
	fact
	URL  string
	Look *look
}

func (v *visit) figures(series store.Series) []figure {
	unscheduled := "None is scheduled"
	if series.Withheld&store.ListCronJobs != 0 && series.Recurring {
		unscheduled = "The schedule is withheld"
	} else if series.Has(event.StateSuspended) {
		unscheduled = "It is suspended"
	}
	when := func(name string, t time.Time, otherwise string) figure {
		return figure{fact: fact{name, cmp.Or(v.relative(t).Text, dash), cmp.Or(v.minute(t).Text, otherwise)}}
	}
	usual := fact{"Usually takes", usualDuration(series), "No success to go by"}
	if series.Succeeded > 0 {
		usual.Note = "95% within " + length(series.P95Duration)
	}
	if before, now := trendOf(series); now > before {
		usual.Note = fmt.Sprintf("Getting slower: from %s to %s", length(before), length(now))
	} else if now < before {
		usual.Note = fmt.Sprintf("Getting faster: from %s to %s", length(before), length(now))
	}
	return []figure{
		v.latestRun(series),
		when("Last success", series.LastSuccessAt, "None is known"),
		when("Next run", series.NextRunAt, unscheduled),
		{fact: rateOf(series)},
		{fact: usual},
	}
}

func rateOf(series store.Series) fact {
	rate := fact{"Success rate", successRate(series), "No verdict to go by"}
	if verdicts := series.Succeeded + series.Failed; verdicts > 0 {
		rate.Note = fmt.Sprintf("%d of the latest %s", series.Succeeded, counted(verdicts, "run"))
	}
	isOther := func(run store.RunMark) bool { return run.Outcome != event.OutcomeAborted }
	if aborted := slices.DeleteFunc(slices.Clone(series.Latest), isOther); len(aborted) > 0 {
		rate.Note += fmt.Sprintf(", not counting %d aborted", len(aborted))
	}
	return rate
}

func (v *visit) latestRun(series store.Series) figure {
	f, runs := figure{fact: fact{"Latest run", dash, "None is known"}}, latestRuns(series)
	if len(runs) == 0 {
		return f
	}
	run := runs[0]
	f.Look, f.Note = new(lookOfMark(run)), v.minute(run.StartedAt).Text+", "+length(v.soFar(run))
	if run.EndedAt.IsZero() {
		f.Note += " so far"
	}
	if run.Pace != "" {
		f.Note += ": " + paceWords(run.Pace, run.Duration(), store.UsualBefore(run, runs))
	}
	if len(runs) == len(series.Latest) {
		f.URL = v.runURL(run.UID)
	}
	return f
}

// latestRuns begins with the watcher's last run, if the history lacks that because it ended before the records begin.
func latestRuns(series store.Series) []store.RunMark {
	last := series.LastRun
	if last == nil || series.Forgotten || len(series.Latest) > 0 && !last.CreatedAt.After(series.Latest[0].CreatedAt) {
		return series.Latest
	}
	mark := store.RunMark{UID: last.UID, Outcome: last.Outcome, CreatedAt: last.CreatedAt, StartedAt: cmp.Or(last.StartedAt, last.CreatedAt), EndedAt: last.FinishedAt}
	return append([]store.RunMark{mark}, series.Latest...)
}

// remarksOn has what the state and the success rate would pass over.
func remarksOn(series store.Series) (remarks []look) {
	runs := latestRuns(series)
	if i := slices.IndexFunc(runs, func(run store.RunMark) bool { return run.Outcome != event.OutcomeUnfinished }); i >= 0 {
		if runs[i].Outcome == event.OutcomeAborted {
			remarks = append(remarks, look{"Last run aborted", yellow, "i-gone"})
		}
		if run := runs[i]; run.Pace != "" {
			remarks = append(remarks, look{"Last run " + paceWords(run.Pace, run.Duration(), store.UsualBefore(run, runs)), yellow, "i-clock"})
		}
	}
	if before, now := trendOf(series); now > before {
		remarks = append(remarks, look{"Getting slower", yellow, "i-slower"})
	}
	return remarks
}

// paceWords is as in "18× as long as usual". usual may be nil.
func paceWords(pace event.Anomaly, took time.Duration, usual *time.Duration) string {
	if pace == event.AnomalySlow && usual != nil && *usual > 0 && took >= 2**usual {
		return number(int(took / *usual)) + "× as long as usual"
	}
	return "unusually " + string(pace)
}

// trendOf returns the usual duration at first and now, or zeros unless nearly all of the latest successes lie beyond nearly all of the earliest.
// So neither one slow run nor a series that always varies makes a trend.
func trendOf(series store.Series) (before, now time.Duration) {
	durations := store.Durations(series.Latest)
	count := min(len(durations)/2, maxTrendRuns)
	if count < minTrendRuns {
		return 0, 0
	}
	latest, earliest := durations[:count], durations[len(durations)-count:]
	before, now = store.Percentile(earliest, 50), store.Percentile(latest, 50)
	areApart := store.Percentile(latest, 20) > store.Percentile(earliest, 90) || store.Percentile(latest, 90) < store.Percentile(earliest, 20)
	if !areApart || (now-before).Abs() < trendMargin || float64(max(before, now)) < trendFactor*float64(min(before, now)) {
		return 0, 0
	}
	return before, now
}

// successRate rounds down, so that 100% means that no run has failed.
func successRate(series store.Series) string {
	rate, isKnown := series.SuccessRate()
	if !isKnown {
		return dash
	}
	return fmt.Sprintf("%.0f%%", math.Floor(100*rate+1e-9))
}

func usualDuration(series store.Series) string {
	if series.Succeeded == 0 {
		return dash
	}
	return length(series.MedianDuration)
}
