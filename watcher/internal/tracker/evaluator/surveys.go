package evaluator

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// surveyRetry is how long after a list has failed the next is asked for.
const surveyRetry = time.Minute

// Survey gathers the finished runs of the CronJobs that have only now come to be reported.
type Survey struct {
	runs      *series.Survey
	evaluator *Evaluator
	watch     string
}

// askForSurvey puts out a request for a list of the runs that a watch would show, unless one is under way. It reports whether one is now.
func (e *Evaluator) askForSurvey(out *Output, watch string, now time.Time) bool {
	if now.Before(e.surveyFailedAt[watch].Add(surveyRetry)) {
		return false
	}
	if e.surveys.begin(watch) {
		out.Surveys = append(out.Surveys, watch)
	}
	return true
}

// BeginSurvey starts the list that an Output has asked for. Nothing changes until it is finished.
func (e *Evaluator) BeginSurvey(watch string) Survey {
	return Survey{e.series.BeginSurvey(watch), e, watch}
}

// Add takes one page.
func (s Survey) Add(page []*state.Job) {
	for _, job := range page {
		if !s.runs.Wants(job) {
			continue
		}
		if effective := s.evaluator.annotationsOf(job); s.evaluator.covers(job, &effective) {
			s.runs.Add(job, series.Of(job, &effective))
		}
	}
}

// count adds what was found to the CronJobs.
func (s Survey) count(now time.Time) (uids []string) {
	e := s.evaluator
	watch := e.roster.WatchOn(state.SplitWatch(s.watch))
	return s.runs.Finish(func(uid, version string) bool { return e.roster.IsToCome(watch, uid, version) }, now)
}

// Finish takes the end of the list, which is whole unless it has failed.
func (s Survey) Finish(hasFailed bool, now time.Time) (out Output) {
	e := s.evaluator
	delete(e.surveys, s.watch)
	delete(e.surveyFailedAt, s.watch)
	if hasFailed {
		e.surveyFailedAt[s.watch] = now
	} else {
		out.Urgent = len(s.count(now)) > 0
	}
	for _, uid := range slices.Sorted(e.series.CronJobsOf(s.watch)) {
		e.reviewCronJob(&out, uid, now)
		if hasFailed {
			e.timers.setIfSooner(uid, now.Add(surveyRetry))
		}
	}
	e.checkCatchUp(&out, now)
	return out
}
