package roster

import (
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Recognize is for an object that is not tracked, and that has been seen before. It returns the run that the object is at,
// and whether that is another than the one which has had its verdict.
func (r *Roster) Recognize(job *state.Job) (run *state.Job, isRerun bool) {
	if job.Workload == nil {
		return job, false
	}
	ended := r.trusted(r.finished[job.UID].Round, job)
	if workload.IsRerun(job, ended) {
		return workload.AsRerun(job, ended), true
	}
	return workload.InRound(job, ended.Rerun), false
}

// Remark takes a change to an object whose last run has had its verdict.
func (r *Roster) Remark(job *state.Job) {
	if job.Workload == nil || r.jobs[job.UID] != nil {
		return
	}
	if mark := r.markOf(job); r.isWorthKeeping(r.WatchOf(job), mark) {
		r.finished[job.UID] = mark
	} else {
		delete(r.finished, job.UID)
	}
}

func (r *Roster) markOf(job *state.Job) state.Finished {
	mark := state.Finished{Namespace: job.Namespace, Kind: job.Kind(), CreatedAt: job.CreatedAt, Round: job.Round()}
	if mark.Fault != "" {
		mark.Name = job.Name
	}
	if job.Workload != nil && job.Workload.IsUnclear { // it says nothing of which run it is at
		mark.Run = r.finished[job.UID].Run
	}
	return mark
}

func (r *Roster) isWorthKeeping(watch string, mark state.Finished) bool {
	return mark.IsLasting() || r.IsRecent(watch, mark.CreatedAt)
}

// IsSuperseded reports whether job is of a later run than the tracked one of its object.
func (r *Roster) IsSuperseded(tracked, job *state.Job) bool {
	if job.Workload == nil {
		return false
	}
	before := r.trusted(tracked.Round(), job)
	if tracked.Ending != nil {
		return workload.IsRerun(job, before)
	}
	return before.MayRerun && before.Run != "" && job.Round().Run != "" && job.Round().Run != before.Run
}

// trusted keeps a round from being compared by its Run, if another expression may have given that.
func (r *Roster) trusted(round state.Round, job *state.Job) state.Round {
	round.MayRerun = round.MayRerun && !r.cursors[r.WatchOf(job)].Reread
	return round
}
