package workload

import (
	"cmp"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// IsRerun reports whether an object has begun another run since one of its runs ended as this round.
func IsRerun(job *state.Job, ended state.Round) bool {
	w := job.Workload
	if w == nil || !w.MayRerun || w.IsUnclear {
		return false
	}
	return job.Ending == nil || ended.MayRerun && w.Run != ended.Run
}

// AsRerun returns the first sight of a run that follows this round of the same object.
func AsRerun(job *state.Job, before state.Round) *state.Job {
	rerun, w := *job, *job.Workload
	rerun.Workload, w.Rerun = &w, w.Run
	if w.Run == "" || w.Run == before.Run {
		w.Rerun = job.Version
	}
	if job.StartedAt.Equal(job.CreatedAt) { // the object gives no start of its own
		rerun.StartedAt = clock.Later(job.StartedAt, w.WrittenAt)
	}
	rerun.CreatedAt = clock.Later(job.CreatedAt, cmp.Or(rerun.StartedAt, w.WrittenAt))
	if job.Ending != nil {
		rerun.CreatedAt = clock.EarlierSet(rerun.CreatedAt, job.Ending.At)
	}
	return &rerun
}

// InRound returns a later sight of the run that has this name.
func InRound(job *state.Job, rerun string) *state.Job {
	if job.Workload == nil || rerun == "" {
		return job
	}
	same, w := *job, *job.Workload
	same.Workload, w.Rerun = &w, rerun
	return &same
}

// continuingWorkload keeps a run's name, its ending and its start, which controllers move at each try. As with a Job, a resumption starts it anew.
func continuingWorkload(job, before *state.Job) *state.Job {
	// A restore may write the status after the object, which may then have looked like a run that has started.
	isRestored := IsOldNews(job) && (before.StartedAt.IsZero() || job.Ending.At.Add(worstSkew).Before(job.CreatedAt))
	isOld := isRestored || before.Workload.IsOld && job.Version == before.Version
	kept := *WithAge(InRound(job, before.Workload.Rerun), isOld)
	kept.Parent, kept.CreatedAt, kept.Ending = before.Parent, before.CreatedAt, cmp.Or(before.Ending, job.Ending)
	switch writtenAt := job.Workload.WrittenAt; {
	case before.Suspended && !job.Suspended && job.Ending == nil:
		kept.Suspension = &state.Condition{At: writtenAt}
		if !job.StartedAt.IsZero() {
			kept.StartedAt = clock.Later(job.StartedAt, writtenAt)
		}
	case !before.StartedAt.IsZero():
		kept.StartedAt = before.StartedAt
	}
	return &kept
}
