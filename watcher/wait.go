package watcher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// glimpseInterval is how often Task.Changed may hear what a Job is doing.
const glimpseInterval = 200 * time.Millisecond

// Task says which Jobs to wait for, and who is told of them.
type Task struct {
	// Names are Jobs in the one namespace of Config.Watch. Without Names or Create, its selector chooses.
	Names []string
	// ForDeletion waits until the Jobs are gone, and not for their verdicts.
	ForDeletion bool
	// Create holds Jobs to create first. With Replace, each takes the place of a Job that has its name.
	Create  []Manifest
	Replace bool
	// UntilStuck counts a Job that is stuck as done.
	UntilStuck bool

	// Changed gets each Job's state when it is first known, and whenever it changes. Calls do not overlap.
	Changed func(JobState)
	// Output, if set, gets each line that the Jobs' containers print, as plain text. Calls may overlap.
	Output func(pod, container, line string)
}

// JobState is what is known of one Job that is waited for.
type JobState struct {
	// UID is empty for a name that no Job has.
	Namespace, Name, UID string
	// Replaced marks a Job that is being deleted to make way for another.
	Replaced bool
	// Doing says what it is doing, or what holds up its deletion. Notable means that this is worth a line of its own.
	Doing    string
	Notable  bool
	Progress *event.Progress
	// Event is set in the one call that an event brings about.
	Event *event.Event
}

// Wait returns when every Job of task is done, or with the error of ctx. It needs no daemon, and outlasts an outage of the API server.
func Wait(ctx context.Context, opts Options, task Task) error {
	w, err := newWatch(opts)
	if err != nil {
		return err
	}
	if len(task.Create) > 0 {
		return w.submit(ctx, task)
	}
	namespace := w.scope.Watches()[0]
	jobs, version, err := w.findJobs(ctx, namespace, task.Names, w.config.Watch.Selector)
	if err != nil {
		return err
	}
	for _, name := range task.Names {
		if !slices.ContainsFunc(jobs, func(job *batchv1.Job) bool { return job.Name == name }) {
			task.Changed(JobState{Namespace: namespace, Name: name})
		}
	}
	switch {
	case len(jobs) == 0 && len(task.Names) == 0 && !task.ForDeletion:
		return fmt.Errorf("%w: no Job has the labels %s", ErrNotFound, w.config.Watch.Selector)
	case len(jobs) == 0:
		return nil
	case task.ForDeletion:
		return w.awaitDeletion(ctx, namespace, jobs, version, task.Changed)
	}
	return w.awaitVerdicts(ctx, task, w.config.Watch.Namespaces, jobs, func(v *verdictWait) error { return v.adopt(ctx, namespace, jobs, version) })
}

// verdictWait follows chosen Jobs until each is done. The tracker's lock guards it.
type verdictWait struct {
	*choice
	task    Task
	tracker *tracker
	// start starts the feeds, and watching is closed when they have caught up.
	start    func()
	watching chan struct{}
	jobs     map[string]*awaited
	changed  chan struct{}
	// isOver keeps what happens during the last of the output from changing the result.
	isOver bool
}

type awaited struct {
	JobState
	isDone, hasVerdict bool
	// hasStopped means that its containers print no more.
	hasStopped bool
}

// awaitVerdicts calls begin to name the Jobs and start the feeds.
func (w *watch) awaitVerdicts(ctx context.Context, task Task, namespaces []string, jobs []*batchv1.Job, begin func(*verdictWait) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	v := &verdictWait{choice: newChoice(w, namespaces, jobs, task.Create), task: task, jobs: map[string]*awaited{}, changed: make(chan struct{}, 1)}
	v.tracker = v.newTracker(ctx, v.hear)
	output := newOutput(ctx, w, task.Output)
	if task.Output != nil {
		v.seePod = output.follow
	}
	v.watching = make(chan struct{})
	v.start = func() { running.Go(func() { v.tracker.run(ctx, func() { close(v.watching) }) }) }
	if err := begin(v); err != nil {
		return err
	}
	for !v.glimpse() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-v.changed:
		case <-time.After(glimpseInterval):
		}
	}
	output.finish(v.watching, !slices.ContainsFunc(slices.Collect(maps.Values(v.jobs)), func(job *awaited) bool { return !job.hasStopped }))
	return nil
}

// adopt takes the Jobs that a list has found, and goes on from its version, so that none slips through between the two.
func (v *verdictWait) adopt(ctx context.Context, namespace string, jobs []*batchv1.Job, version string) error {
	if slices.ContainsFunc(jobs, func(job *batchv1.Job) bool { return detect.Trim(job, nil).Ending == nil }) {
		if err := v.checkJobsIn(ctx, namespace); err != nil {
			return readJobs.explain(err, namespace)
		}
	}
	for _, job := range jobs {
		v.enrol(job, false)
	}
	page := feed.Page[*batchv1.Job]{Items: jobs}
	page.ResourceVersion = version
	_, err := v.tracker.newJobFeed(namespace).Listed(ctx, func(yield func(feed.Page[*batchv1.Job], error) bool) { yield(page, nil) })
	v.start()
	return err
}

func (v *verdictWait) enrol(job *batchv1.Job, isCreated bool) {
	state := JobState{Namespace: job.Namespace, Name: job.Name, UID: string(job.UID)}
	if isCreated {
		state.Doing, state.Notable = "created", true
	}
	v.tracker.locked(func() {
		v.task.Changed(state)
		state.Notable = false
		v.jobs[state.UID] = &awaited{JobState: state}
	})
}

func (v *verdictWait) hear(notice Notice) {
	e := notice.Event
	if e.Data.Job == nil || v.isOver {
		return
	}
	job := v.jobs[e.Data.Job.UID]
	if job.hasVerdict {
		return
	}
	switch {
	case e.Type.IsVerdict():
		job.isDone, job.hasVerdict, job.hasStopped = true, true, e.Type != event.JobAborted
	case e.Type == event.JobStuck:
		job.isDone = v.task.UntilStuck
	case e.Type == event.JobUnstuck, e.Type == event.JobSuspended:
		job.isDone = false
	}
	state := job.JobState
	state.Event = &e
	v.task.Changed(state)
	nudge(v.changed)
}

// glimpse tells of what has changed without an event, and reports whether all are done.
func (v *verdictWait) glimpse() (allDone bool) {
	allDone = true
	v.tracker.locked(func() {
		for uid, job := range v.jobs {
			if allDone = allDone && job.isDone; job.hasVerdict {
				continue
			}
			doing, progress := v.tracker.known.Glimpse(uid)
			if doing != job.Doing || progress != nil && (job.Progress == nil || *progress != *job.Progress) {
				job.Doing, job.Progress = doing, progress
				v.task.Changed(job.JobState)
			}
		}
		v.isOver = allDone
	})
	return allDone
}
