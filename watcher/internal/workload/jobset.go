package workload

import (
	"strconv"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Without its preset, a JobSet is known only by its Jobs. Their labels count
// the restarts of the whole JobSet, and those of the one Job.
const restartLabel, jobRestartLabel = "jobset.sigs.k8s.io/restart-attempt", "jobset.sigs.k8s.io/job-restart-attempt"

// IsJobSetChild reports whether a JobSet controls the Job, and does not speak for it.
func IsJobSetChild(job *state.Job) bool {
	kind, _ := event.SeriesSource{Owner: job.Owner}.Identify()
	return kind == event.SeriesJobSet && job.Parent == nil
}

// JobSetRestarts counts the restarts before this Job: those of its whole JobSet, and those of the Job alone.
func JobSetRestarts(job *state.Job) (ofSet, ofJob int) {
	ofSet, _ = strconv.Atoi(job.Labels.Get(restartLabel))
	ofJob, _ = strconv.Atoi(job.Labels.Get(jobRestartLabel))
	return ofSet, ofJob
}

// IsRestartOf reports whether job is of a later attempt than failed, in the same JobSet.
func IsRestartOf(job, failed *state.Job) bool {
	isSibling := IsJobSetChild(job) && failed.Owner != nil && job.Owner.UID == failed.Owner.UID
	if !isSibling {
		return false
	}
	ofSet, ofJob := JobSetRestarts(job)
	ofSetBefore, ofJobBefore := JobSetRestarts(failed)
	isSameJobAgain := job.Name == failed.Name && ofJob > ofJobBefore
	return ofSet > ofSetBefore || isSameJobAgain
}
