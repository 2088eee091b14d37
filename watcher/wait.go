package watcher

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/jobwait"
)

// Task says which Jobs to wait for, and who is told of them.
type Task struct {
	// Names are Jobs in the one namespace of Config.Watch. Without Names or Create, its selector chooses.
	Names []string
	// ForDeletion waits until the Jobs are gone, and not for their verdicts.
	ForDeletion bool
	// WaitForCreation also waits for Names that no Job has yet. With a selector it waits for a first Job, and for each that follows
	// while some other is unfinished. It has no effect beside ForDeletion or Create.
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
	// UID is empty for a name that no Job has.
	Namespace, Name, UID string
	// IsExpected marks a Job that is still to be created. It has no UID, and no Name if a selector chooses.
	IsExpected bool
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

// Manifest is a Job to create.
type Manifest struct {
	// Name is empty if the Job has a generateName.
	Namespace, Name string
	// JSON goes to the server as it is, so that fields that are newer than this release are kept.
	JSON []byte
}

func (m Manifest) String() string { return jobwait.Manifest(m).String() }

// Wait returns when every Job of task is done, or with the error of ctx. It needs no daemon, and outlasts an outage of the API server.
func Wait(ctx context.Context, opts Options, task Task) error {
	env, err := opts.env()
	if err != nil {
		return err
	}
	converted := jobwait.Task{
		Names: task.Names, ForDeletion: task.ForDeletion, Replace: task.Replace, UntilStuck: task.UntilStuck, Output: task.Output,
		WaitForCreation: task.WaitForCreation && !task.ForDeletion && len(task.Create) == 0,
		Changed:         func(job jobwait.JobState) { task.Changed(JobState(job)) },
	}
	for _, manifest := range task.Create {
		converted.Create = append(converted.Create, jobwait.Manifest(manifest))
	}
	return jobwait.Wait(ctx, env, converted)
}
