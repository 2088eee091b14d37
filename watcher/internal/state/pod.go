package state

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// PodSummary is what one Job's Pods have shown. It outlasts them, and may come before the Job is seen.
type PodSummary struct {
	Namespace string `json:"namespace"`
	// Kind is the Name of the run's Kind.
	Kind string `json:"kind,omitempty"`
	// Child is kept under the run's UID, whatever its PodKey.
	Child *ChildFailure `json:"child,omitempty"`
	// Unfinished holds those that have not ended.
	Unfinished []Pod `json:"pods,omitempty"`
	// Failures holds the latest few, oldest first.
	Failures []FailedAttempt `json:"failures,omitempty"`
	// Retries counts the failures after which another attempt has begun.
	Retries  int   `json:"retries,omitempty"`
	Restarts int32 `json:"restarts,omitempty"`
	// CreatedAt is when the newest Pod was created, and EndedAt when the last one ended or went.
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// FinishedAt is when the last one ended that was not being deleted.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// MovedAt is when a container last ended, or a Pod stopped working.
	MovedAt time.Time `json:"movedAt,omitzero"`
	// WorkedAt is when the work itself was last seen going: in a Pod past its init containers, or in all of those that run together.
	WorkedAt time.Time `json:"workedAt,omitzero"`
	// Streak is nil until an attempt has ended.
	Streak *Streak `json:"streak,omitempty"`
	// Printed is the newest progress line.
	Printed *Printed `json:"printed,omitempty"`
	// Unread is the Pod that stopped last, until the end of its log has been searched for a progress line.
	Unread *StoppedPod `json:"unread,omitempty"`
	// Result is nil until a Pod has succeeded.
	Result *Result `json:"result,omitempty"`
	// Uncounted is the Pod that ended last, for as long as it has the Job controller's finalizer.
	Uncounted *EndedPod `json:"uncounted,omitempty"`
	// Suspect is the first container that ran out of memory or was killed by its probe in a Pod that succeeded, or else the last that may have been.
	Suspect *FailedAttempt `json:"suspect,omitempty"`
}

// Streak counts the attempts that have failed since a Pod last succeeded.
type Streak struct {
	SucceededAt time.Time `json:"succeededAt,omitzero"`
	Failures    int32     `json:"failures,omitempty"`
	// Since is when the first of them failed, and LongestRun the longest that one of them had run by then.
	Since      time.Time     `json:"since,omitzero"`
	LongestRun time.Duration `json:"longestRun,omitempty"`
}

// EndedPod is a Pod that has reached its last phase.
type EndedPod struct {
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	Succeeded bool   `json:"succeeded,omitempty"`
}

// StoppedPod is what it takes to read the log of a Pod whose work has stopped.
type StoppedPod struct {
	Name             string `json:"name"`
	DefaultContainer string `json:"defaultContainer,omitempty"`
	Restarts         int32  `json:"restarts,omitempty"`
}

// FailedAttempt is a failure, and what has followed it.
type FailedAttempt struct {
	Failure
	Index  string    `json:"index,omitempty"`
	SeenAt time.Time `json:"seenAt"`
	// Replaceable means that its Pod is over, and no other has taken its place yet.
	Replaceable bool `json:"replaceable,omitempty"`
	// Retry numbers it among the Job's retries, from 1, once another attempt has begun.
	Retry int `json:"retry,omitempty"`
	// LogTried is set when the fetch of its log has ended, well or not.
	LogTried bool `json:"logTried,omitempty"`
	// ProbeTried is the same for the search of its Pod's Events. Probe is then the one that had it killed, if any: liveness or startup.
	ProbeTried bool   `json:"probeTried,omitempty"`
	Probe      string `json:"probe,omitempty"`
}

// Failure is the bad end of one attempt.
type Failure struct {
	// Key tells it from the Job's other failures: the Pod's UID, and for a restart in place the container and its count.
	Key    string      `json:"key"`
	At     time.Time   `json:"at"`
	Cause  event.Cause `json:"cause"`
	PodUID string      `json:"podUID,omitempty"`
	// Attempt numbers it, from 1, among those of its container or its index, as far as Kubernetes counts them.
	Attempt int32         `json:"attempt,omitempty"`
	RanFor  time.Duration `json:"ranFor,omitempty"`
	// PodMemoryLimit is set if the container ran out of memory in a Pod that has a limit as a whole.
	PodMemoryLimit string `json:"podMemoryLimit,omitempty"`
	// MayBeHook means that the container has a postStart hook, and was killed, as it is when the hook fails.
	MayBeHook bool `json:"mayBeHook,omitempty"`
	// MayBeProbe means that it ran for long enough to have been killed by its liveness or startup probe.
	MayBeProbe bool `json:"mayBeProbe,omitempty"`
	// Restarted means that the container has been started again since.
	Restarted bool `json:"restarted,omitempty"`
	// FromLog means that the cause's message may be log text.
	FromLog bool `json:"fromLog,omitempty"`
	// Doing is set if the Pod was merely deleted, and says what it was doing then.
	Doing string `json:"doing,omitempty"`
}

// IsDeletion reports whether the Pod was merely deleted.
func (f *Failure) IsDeletion() bool { return f.Doing != "" }

// Pod is what is kept of a Pod that has not ended.
type Pod struct {
	UID  string `json:"uid"`
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
	// Index is the completion index in an Indexed Job. In a workload of another kind, it is what the tries of one step share.
	Index    string `json:"index,omitempty"`
	Restarts int32  `json:"restarts,omitempty"`
	// Stopping means that it is being deleted.
	Stopping bool `json:"stopping,omitempty"`
	// Failing means that a container has failed, and has not been started again.
	Failing bool `json:"failing,omitempty"`
	// Busy is the container that runs, or waits to be restarted. A native sidecar is never busy.
	Busy    Activity `json:"busy,omitzero"`
	Waiting *Waiting `json:"trouble,omitempty"`
	// Containers is set only while some have ended for good and others have not.
	Containers       []Container `json:"containers,omitempty"`
	DefaultContainer string      `json:"defaultContainer,omitempty"`
}

// IsWorking reports whether the Pod is getting on with its Job, as far as it alone can tell.
func (p *Pod) IsWorking() bool { return p.Busy.Container != "" && p.Waiting == nil && !p.Stopping }

// Activity is what one container is doing.
type Activity struct {
	Container string `json:"container"`
	Init      bool   `json:"init,omitempty"`
	Backoff   bool   `json:"backoff,omitempty"`
	// Since is the latest start among the Pod's busy containers.
	Since time.Time `json:"since,omitzero"`
}

// Container is one of a Pod's ordinary containers. EndedAt is zero unless it has ended for good.
type Container struct {
	Name     string    `json:"name"`
	EndedAt  time.Time `json:"endedAt,omitzero"`
	ExitCode int32     `json:"exitCode,omitempty"`
	// Serves means that it declares a port or a probe.
	Serves bool `json:"serves,omitempty"`
}

// Obstacle is why a Job cannot move, as an event's reason spells it.
type Obstacle string

// The obstacles. PodCreation, SidecarRunning, CrashLoop, InitContainer and PodNotCounted take a look at the Job too; a Pod alone shows the others.
const (
	ImagePull         Obstacle = "ImagePull"
	ContainerConfig   Obstacle = "ContainerConfig"
	Unschedulable     Obstacle = "Unschedulable"
	PodCreation       Obstacle = "PodCreation"
	ContainerCreating Obstacle = "ContainerCreating"
	SidecarRunning    Obstacle = "SidecarRunning"
	Terminating       Obstacle = "Terminating"
	CrashLoop         Obstacle = "CrashLoop"
	InitContainer     Obstacle = "InitContainer"
	PodNotCounted     Obstacle = "PodNotCounted"
)

// Waiting is what a Pod waits for. Most waits are over in a moment.
type Waiting struct {
	Obstacle Obstacle `json:"obstacle"`
	// Since comes from the Pod, so that every replica has the same. It may be earlier than the truth.
	Since time.Time `json:"since"`
	// NoticedAt is when the watcher saw it begin, and zero if it did not.
	NoticedAt time.Time `json:"noticedAt,omitzero"`
	// Reason is Kubernetes's word for the error, and empty if it has reported none.
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message,omitempty"`
	Container string `json:"container,omitempty"`
	Init      bool   `json:"init,omitempty"`
	Image     string `json:"image,omitempty"`
	// MemoryLimit is set if Container ran out of memory.
	MemoryLimit string `json:"memoryLimit,omitempty"`
}

// Printed is a progress line, and the time that the container runtime gave it.
type Printed struct {
	event.Progress
	At time.Time `json:"at"`
}
