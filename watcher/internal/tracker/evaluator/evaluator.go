// Package detect holds the rules that turn what is seen of Jobs, their Pods and CronJobs into events, and the
// working data of one leader that is not stored: timers, feed states and indexes. It does no I/O and reads no clock.
//
// A rule about one Job is a function in a file job_rule_NAME.go, listed in job_rules.go. A new way for a Job to be
// stuck goes in job_blockers.go. A rule about a CronJob is in a file cronjob_rule_NAME.go, and CronJobDetector calls it.
// The files series*.go count the runs that belong together.
//
// It may import config, event, annotations, diagnose, durations, scrub and state.
package detect

import (
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Detector joins the detectors for each kind of input. One goroutine at a time may use it.
type Detector struct {
	*shared
	Jobs     *JobDetector
	Pods     *PodDetector
	CronJobs *CronJobDetector
	Logs     *LogDetector
	Lookups  *LookupDetector
}

// New goes on from what was saved, which is the zero State at a first start.
func New(saved state.State, cluster string, settings config.Watch, scope *state.Scope, now time.Time) *Detector {
	common := &shared{
		State: rescope(&saved, scope), cluster: cluster, settings: settings.WithDefaults(),
		feeds: map[string]feeds{}, timers: timers{at: map[string]time.Time{}, allJobsAt: map[string]time.Time{}}, warnings: map[string]diagnose.Warning{},
		lookups: lookups{probing: map[string]bool{}, namespaces: map[string]*namespaceStatus{}},
	}
	common.series, common.cronJobUIDs = &seriesStore{saved: common.State.Series}, indexCronJobs(common.State.CronJobs)
	common.series.sweep(now)
	pods, requests := newPodStore(common), newLogRequests()
	cronJobs := &CronJobDetector{shared: common, live: map[string]*liveCronJob{}}
	jobs := &JobDetector{shared: common, pods: pods, cronJobs: cronJobs, requests: requests, pending: pendingVerdicts{}, waits: map[string]waits{}}
	for _, entry := range common.State.Jobs {
		if entry.Verdict == nil && entry.Job.Ending != nil { // its verdict was waiting for the cause
			jobs.store(entry.Job, jobMemory{Reported: entry.Reported}, now)
		}
	}
	return &Detector{common, jobs, &PodDetector{common, jobs, pods}, cronJobs, &LogDetector{common, jobs, pods, requests}, &LookupDetector{common, jobs}}
}

// Snapshot returns what is to be stored. Later changes leave it alone.
func (d *Detector) Snapshot() state.State {
	d.Pods.pods.unshared = map[string]bool{} // clear would keep the room that a long list took
	return d.State.Clone()
}

// ReportAll makes a new Detector report on each Job that it is shown, even one that finished earlier or is marked to be ignored.
func (d *Detector) ReportAll() {
	d.reportsAll = true
	for namespace := range d.State.Cursors {
		d.State.Cursors[namespace] = state.Cursor{}
	}
}
