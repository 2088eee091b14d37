package detect

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// seriesID names a series.
type seriesID struct {
	kind            event.SeriesKind
	namespace, name string
}

// key leaves out the kind, as alerts do: a Job annotated with another Job's name joins it.
func (id seriesID) key() string { return id.namespace + "/" + id.name }

func seriesOf(job *state.Job, effective *annotations.Effective) seriesID {
	source := event.SeriesSource{Name: job.Name, GenerateName: job.GenerateName, Annotation: effective.SeriesName(), Owner: job.Owner, IsHook: job.Hook}
	kind, name := source.Identify()
	return seriesID{kind, job.Namespace, name}
}

// resultsOf returns how the runs of the Job's series have ended. A CronJob's are kept with the CronJob.
func (d *shared) resultsOf(seen *observation) state.Results {
	if seen.series.kind == event.SeriesCronJob {
		_, cronJob, _ := d.latestCronJobOf(seen.job)
		return cronJob.Results
	}
	return d.series.get(seen.series, seen.now).Results
}

// usualOf is the zero value unless durations are learned.
func (d *shared) usualOf(seen *observation) durations.Usual {
	if !d.settings.LearnDurations {
		return durations.Usual{}
	}
	return durations.UsualOf(d.resultsOf(seen).Durations)
}

func (d *shared) describeSeries(id seriesID, results state.Results) *event.Series {
	series := &event.Series{Kind: id.kind, Name: id.name, ConsecutiveFailures: results.Failures, LastSuccessAt: results.SucceededAt}
	if usual := durations.UsualOf(results.Durations); d.settings.LearnDurations && usual.IsKnown() {
		series.UsualDurationSeconds = new(int64(usual.Median / time.Second))
	}
	return series
}

// withVerdict adds a run's success or failure to results.
// Any other verdict says nothing of the work, and leaves them alone.
func withVerdict(results state.Results, found finding, learns bool, now time.Time) state.Results {
	switch {
	case found.isFailure():
		results.Failures++
	case found.isSuccess():
		endedAt := cmp.Or(found.At, now.UTC().Truncate(time.Second))
		results.Failures, results.SucceededAt = 0, clock.Later(results.SucceededAt, endedAt)
		if !learns {
			results.Durations = nil
		} else if found.ranFor != nil {
			results.Durations = durations.Add(results.Durations, *found.ranFor, endedAt)
		}
	}
	return results
}

// countInSeries adds a finding to the Job's series, and returns the results as of then. CronJobDetector.countRun must come first.
func (d *shared) countInSeries(found finding, seen *observation) state.Results {
	job, id := seen.job, seen.series
	if id.kind == event.SeriesCronJob || !found.isFailure() && !found.isSuccess() {
		return d.resultsOf(seen)
	}
	record := d.series.get(id, seen.now)
	isNew := record.UpdatedAt.IsZero()
	if IsJobSetChild(job) {
		record = withJobSetVerdict(record, found, seen)
	} else {
		record.Results = withVerdict(record.Results, found, d.settings.LearnDurations, seen.now)
	}
	record.Once = isNew && id.kind == event.SeriesJob
	if !record.Once || job.GenerateName == "" { // a generated name does not come again
		d.series.put(id, record, seen.now)
	}
	return record.Results
}
