package evaluator

import (
	"time"

	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Probe asks for a search of a Pod's Events, for the probe that had one of its containers killed.
type Probe struct {
	JobUID, Namespace string
	Failure           *state.Failure
}

// requests knows which reads are under way, by PodKey. One of each kind at a time bounds the requests for a Job with thousands of failing Pods.
type requests struct {
	tails, lastPrinted, probes underWay
	followed                   map[string]pods.Log
}

type underWay map[string]bool

// begin reports whether the Job had no such read under way.
func (u underWay) begin(jobUID string) bool {
	wasUnderWay := u[jobUID]
	u[jobUID] = true
	return !wasUnderWay
}

func newRequests() requests {
	return requests{tails: underWay{}, lastPrinted: underWay{}, probes: underWay{}, followed: map[string]pods.Log{}}
}

// ask puts out the reads that the Job needs, and that are not under way.
func (r *requests) ask(out *Output, job *state.Job, needs rules.Needs) {
	var none pods.Log
	key := job.PodKey()
	if needs.Tail != none && r.tails.begin(key) {
		out.Tails = append(out.Tails, needs.Tail)
	}
	if needs.LastPrinted != none && r.lastPrinted.begin(key) {
		out.LastPrinted = append(out.LastPrinted, needs.LastPrinted)
	}
	if needs.Probe != nil && r.probes.begin(key) {
		out.Probes = append(out.Probes, Probe{key, job.Namespace, needs.Probe})
	}
	if needs.Follow == r.followed[key] {
		return
	}
	if out.Follow == nil {
		out.Follow = map[string]pods.Log{}
	}
	out.Follow[key], r.followed[key] = needs.Follow, needs.Follow
	if needs.Follow == none {
		delete(r.followed, key)
	}
}

// ObserveTail takes the end of a log. After a failed fetch, text is empty.
func (e *Evaluator) ObserveTail(log pods.Log, text string, now time.Time) (out Output) {
	delete(e.requests.tails, log.JobUID)
	e.pods.SetTail(log, text)
	e.reviewJob(&out, log.JobUID, now)
	return out
}

// ObservePrinted takes a progress line from a followed log.
func (e *Evaluator) ObservePrinted(jobUID string, printed state.Printed, now time.Time) (out Output) {
	if e.pods.SetPrinted(jobUID, printed) {
		e.reviewJob(&out, jobUID, now)
	}
	return out
}

// ObserveLastPrinted takes the last progress line of a log. If it has none, or cannot be read, printed is zero.
func (e *Evaluator) ObserveLastPrinted(log pods.Log, printed state.Printed, now time.Time) (out Output) {
	delete(e.requests.lastPrinted, log.JobUID)
	e.pods.SetLastPrinted(log, printed)
	e.reviewJob(&out, log.JobUID, now)
	return out
}

// ObserveProbe takes the probe that had the container killed, which is empty if none did or the Events cannot be read.
func (e *Evaluator) ObserveProbe(asked Probe, probe string, now time.Time) (out Output) {
	delete(e.requests.probes, asked.JobUID)
	e.pods.SetProbe(asked.JobUID, asked.Failure.Key, probe)
	e.reviewJob(&out, asked.JobUID, now)
	return out
}
