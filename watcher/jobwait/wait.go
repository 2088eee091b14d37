// Package jobwait creates, replaces and waits for Jobs and the runs of the presets, and streams their output, without a daemon.
package jobwait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Task says which Jobs to wait for, and who is told of them.
type Task struct {
	// Targets are in the one namespace of Config.Watch, each of another type.
	Targets []Target
	// ForDeletion waits until the Jobs are gone, and not for their verdicts.
	ForDeletion bool
	// WaitForCreation also waits for names that no Job has yet. With a selector it waits for a first Job, and for each that follows
	// while some other is unfinished. It does not go with ForDeletion or Create.
	WaitForCreation bool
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
	Type config.ObjectType
	// UID is empty for a name that no Job has.
	Namespace, Name, UID string
	// IsExpected marks a Job that is still to be created. It has no UID, and no Name if a selector chooses.
	IsExpected bool
	// IsGone marks a Job that is not there, and that the caller has asked a history for. Doing is empty if that lacks it too.
	IsGone bool
	// StartedAt is when the Job last started. It is zero until then, and while its deletion is waited for.
	StartedAt time.Time
	// Replaced marks a Job that is being deleted to make way for another.
	Replaced bool
	// Doing says what it is doing, or what holds up its deletion. Notable means that this is worth a line of its own.
	Doing    string
	Notable  bool
	Progress *event.Progress
	// Event is set in the one call that an event brings about.
	Event *event.Event
}

// refreshInterval is how often Task.Changed may be told what a Job is doing.
const refreshInterval = 200 * time.Millisecond

// Wait returns when every Job of task is done, or with the error of ctx. It needs no daemon, and outlasts an outage of the API server.
func Wait(ctx context.Context, opts watcher.Options, task Task) error {
	var err error
	if opts.Config.Watch.Workloads, err = presetsFor(task); err != nil {
		return err
	}
	env, err := tracker.Connect(opts)
	if err != nil {
		return err
	}
	if len(task.Create) > 0 {
		return submit(ctx, env, task)
	}
	namespace := env.Scope.Watches()[0]
	all, err := find(ctx, env, namespace, task.Targets)
	if err != nil {
		return err
	}
	isEmpty := len(runsOf(all)) == 0
	if isEmpty {
		// A namespace that is missing is no error if the Jobs are to go, or still to come.
		if task.ForDeletion || task.WaitForCreation {
			env.WarnOfMissingNamespaces(ctx)
		} else if err := env.CheckNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	for _, missing := range missingOf(all) {
		task.Changed(JobState{Type: missing.Type, Namespace: namespace, Name: missing.Name, IsExpected: task.WaitForCreation})
	}
	switch first := task.Targets[0]; {
	case task.WaitForCreation:
		if isEmpty && len(first.Names) == 0 {
			task.Changed(JobState{Type: first.Type, Namespace: namespace, IsExpected: true})
		}
	case isEmpty && len(first.Names) == 0 && !task.ForDeletion:
		return fmt.Errorf("%w: no %s has the labels %s", watcher.ErrNotFound, first.Type.Kind, env.Config.Watch.Selector)
	case isEmpty:
		return nil
	case task.ForDeletion:
		return awaitDeletions(ctx, env, namespace, all, task.Changed)
	}
	return awaitVerdicts(ctx, env, task, env.Config.Watch.Namespaces, all, func(v *verdictWait) error { return v.adopt(ctx, namespace, all) })
}

// verdictWait follows selected Jobs until each is done. The tracker's lock guards it.
type verdictWait struct {
	*tracker.Selection
	task    Task
	tracker *tracker.Tracker
	// start starts the feeds, and watching is closed when they have caught up.
	start    func()
	watching chan struct{}
	jobs     map[string]*awaited
	// missing holds the names that are still to be created.
	missing []name
	changed chan struct{}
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
func awaitVerdicts(ctx context.Context, env *tracker.Env, task Task, namespaces []string, all []found, begin func(*verdictWait) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	v := &verdictWait{task: task, jobs: map[string]*awaited{}, changed: make(chan struct{}, 1)}
	if task.WaitForCreation {
		v.Selection = v.expect(env, namespaces, all)
	} else {
		v.Selection = tracker.NewSelection(env, namespaces, runsOf(all), ownersOf(task.Create))
	}
	v.tracker = v.NewTracker(ctx, v.handleEvent)
	output := newOutput(ctx, env, task.Output)
	if task.Output != nil {
		v.OnPod = output.follow
	}
	v.watching = make(chan struct{})
	v.start = func() { running.Go(func() { v.tracker.Run(ctx, func() { close(v.watching) }) }) }
	if err := begin(v); err != nil {
		return err
	}
	for !v.refresh() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-v.changed:
		case <-time.After(refreshInterval):
		}
	}
	output.finish(v.watching, !slices.ContainsFunc(slices.Collect(maps.Values(v.jobs)), func(job *awaited) bool { return !job.hasStopped }))
	return nil
}

// adopt takes the runs that the lists have found, and goes on from their versions, so that none slips through between the two.
func (v *verdictWait) adopt(ctx context.Context, namespace string, all []found) error {
	for _, f := range all {
		if v.task.WaitForCreation || slices.ContainsFunc(f.runs, func(run metav1.Object) bool { return v.Trim(run).Ending == nil }) {
			if err := v.Cluster.CheckRunsIn(ctx, f.described, namespace); err != nil {
				return kube.Read(f.Type).Explain(err, namespace)
			}
		}
	}
	for _, run := range runsOf(all) {
		v.tracker.Locked(func() { v.register(run, false) })
	}
	defer v.start()
	for _, f := range all {
		page := feed.Page[metav1.Object]{Items: f.runs}
		page.ResourceVersion = f.version
		if _, err := v.tracker.NewJobFeed(f.described, namespace).Listed(ctx, func(yield func(feed.Page[metav1.Object], error) bool) { yield(page, nil) }); err != nil {
			return err
		}
	}
	return nil
}

// register needs the lock.
func (v *verdictWait) register(run metav1.Object, isCreated bool) {
	status := stateOf(v.Env, run, "", false)
	status.StartedAt = v.Trim(run).StartedAt
	if isCreated {
		status.Doing, status.Notable = "created", true
	}
	v.task.Changed(status)
	status.Notable = false
	v.jobs[status.UID] = &awaited{JobState: status}
}

func (v *verdictWait) handleEvent(notice event.Notice) {
	e := notice.Event
	if e.Data.Job == nil || v.isOver {
		return
	}
	job := v.jobs[e.Data.Job.UID]
	if job == nil || job.hasVerdict {
		return
	}
	job.StartedAt = e.Data.Job.StartedAt
	switch {
	case e.Type.IsVerdict():
		job.isDone, job.hasVerdict, job.hasStopped = true, true, e.Type != event.JobAborted
	case e.Type == event.JobStuck:
		job.isDone = v.task.UntilStuck
	case e.Type == event.JobUnstuck, e.Type == event.JobSuspended:
		job.isDone = false
	}
	status := job.JobState
	status.Event = &e
	v.task.Changed(status)
	chans.Notify(v.changed)
}

// refresh passes on what has changed without an event, and reports whether all are done.
func (v *verdictWait) refresh() (allDone bool) {
	v.tracker.Locked(func() {
		allDone = len(v.jobs) > 0 && len(v.missing) == 0
		for uid, job := range v.jobs {
			allDone = allDone && job.isDone
			if job.hasVerdict {
				continue
			}
			doing, progress := v.tracker.Evaluator.Activity(uid, time.Now())
			hasProgressed := progress != nil && (job.Progress == nil || *progress != *job.Progress)
			if doing != job.Doing || hasProgressed {
				job.Doing, job.Progress = doing, progress
				v.task.Changed(job.JobState)
			}
		}
		v.isOver = allDone
	})
	return allDone
}
