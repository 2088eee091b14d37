package state

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// TrackedJob is a Job as it was last seen, and what has been reported of it.
type TrackedJob struct {
	Job *Job `json:"job"`
	Reported
}

// Reported is which events a Job has had.
type Reported struct {
	// FlippedAt is the Job's generation at its last suspension or resumption.
	FlippedAt int64 `json:"flippedAt,omitempty"`
	// RanFor is its running time up to the last suspension.
	RanFor   time.Duration     `json:"ranFor,omitempty"`
	Retrying *Retrying         `json:"retrying,omitempty"`
	Progress *ReportedProgress `json:"progress,omitempty"`
	Stuck    *Stuck            `json:"stuck,omitempty"`
	Verdict  *Ending           `json:"verdict,omitempty"`

	Started   bool `json:"started,omitempty"`
	Suspended bool `json:"suspended,omitempty"`
	Overdue   bool `json:"overdue,omitempty"`
	// NotStarted means that it has been reported as stuck before its start, and has not started since.
	NotStarted bool `json:"notStarted,omitempty"`
	// RanLonger means that a suspension went unseen, so that RanFor lacks the time before it.
	RanLonger bool `json:"ranLonger,omitempty"`
	// Gone means that the object is gone, while its verdict waits for the cause.
	Gone bool `json:"gone,omitempty"`
}

// Retrying is what has been reported of a Job's retries.
type Retrying struct {
	// Handled is the number of the last retry that was reported or passed over.
	Handled    int       `json:"handled,omitempty"`
	Count      int       `json:"told,omitempty"`
	ReportedAt time.Time `json:"toldAt,omitzero"`
	// EditedAt is when the Job's spec was last seen to change.
	EditedAt time.Time `json:"editedAt,omitzero"`
}

// ReportedProgress is the last progress that was reported.
type ReportedProgress struct {
	event.Progress
	ReportedAt time.Time `json:"toldAt"`
	// Most is the most completions so far. The count can fall, when an Indexed Job is scaled down.
	Most int32 `json:"most,omitempty"`
}

// Stuck is what has been reported of a Job's being stuck.
type Stuck struct {
	// Obstacle is empty while the Job is not known to be stuck.
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Onset is that of the last job.stuck, which the next one's must follow to have another ID.
	Onset time.Time `json:"onset,omitzero"`
	// WasSuspended means that it was stuck when it was suspended, and its work has not got going since.
	WasSuspended bool `json:"wasSuspended,omitempty"`
	// RefusedAt is when the refusals began that keep the Job from having a Pod.
	RefusedAt time.Time `json:"refusedAt,omitzero"`
	Stall     Stall     `json:"stall,omitzero"`
}

// Stall sums up the latest rounds in a row, from a start or resumption to a suspension, in which the work never got going.
type Stall struct {
	// Since is when the first of them began.
	Since time.Time `json:"since"`
	// InInit is the length of those that ended in an init container of the Job's own, which may be work, and For that of the others.
	For    time.Duration `json:"for,omitempty"`
	InInit time.Duration `json:"inInit,omitempty"`
}

// Job is what the rules need of a run, which is a Kubernetes Job unless it has a Workload. The small fields stand together, because each Job in flight has one.
type Job struct {
	UID        string `json:"uid"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	Generation int64  `json:"generation,omitempty"`
	Labels     Labels `json:"labels,omitempty"`
	// IncludedAnnotations are those that watch.includeAnnotations names.
	IncludedAnnotations map[string]string `json:"annotations,omitempty"`
	Owner               *event.Owner      `json:"owner,omitempty"`
	GenerateName        string            `json:"generateName,omitempty"`
	Workload            *Workload         `json:"workload,omitempty"`
	// Parent is the series of the watched owner that speaks for it, or nil.
	Parent *event.AlertSeries `json:"parent,omitempty"`
	// Annotations are the jobherald/ ones of the Job and its Pod template.
	*Annotations
	// Containers and InitContainers name the Pod template's, so that injected ones can be told from them.
	Containers     []string `json:"containers,omitempty"`
	InitContainers []string `json:"initContainers,omitempty"`

	TTLSeconds           *int32 `json:"ttlSeconds,omitempty"`
	BackoffLimit         *int32 `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex *int32 `json:"backoffLimitPerIndex,omitempty"`
	Completions          *int32 `json:"completions,omitempty"`

	// ScheduledAt is set for a CronJob's run, unless that is Manual.
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	CreatedAt   time.Time `json:"createdAt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	DeletedAt   time.Time `json:"deletedAt,omitzero"`

	FailedIndexes string `json:"failedIndexes,omitempty"`
	Active        int32  `json:"active,omitempty"`
	Succeeded     int32  `json:"succeeded,omitempty"`
	Failed        int32  `json:"failed,omitempty"`

	Truncated bool `json:"truncated,omitempty"`
	// Hook means that it is a hook of Helm or Argo CD.
	Hook bool `json:"hook,omitempty"`
	// StandsAlone means that its name joins it to no other Job, because format 3 has reported its trouble so.
	StandsAlone bool `json:"standsAlone,omitempty"`
	// Foreign means that it may have no Pods here.
	Foreign bool `json:"foreign,omitempty"`
	Manual  bool `json:"manual,omitempty"`
	// RunsAllIndexes means that it has several indexes, and the parallelism to run them all at once.
	RunsAllIndexes bool `json:"runsAllIndexes,omitempty"`
	// IgnoresSomeFailures means that a podFailurePolicy or a container's own restart policy may keep a failure from being counted.
	IgnoresSomeFailures bool `json:"ignoresSomeFailures,omitempty"`
	SpecSuspend         bool `json:"specSuspend,omitempty"`
	Suspended           bool `json:"suspended,omitempty"`

	// Suspension is nil for a Job without the condition Suspended.
	Suspension *Condition `json:"suspension,omitzero"`
	// Decided is the ending that FailureTarget or SuccessCriteriaMet announces, while Pods are still stopping.
	Decided *Ending `json:"decided,omitempty"`
	// Ending is nil until Complete or Failed is True, or the Job is deleted once it is Decided.
	Ending *Ending `json:"ending,omitempty"`
}

// LastSuspension is the condition Suspended, or else the zero Condition.
func (j *Job) LastSuspension() Condition {
	if j.Suspension == nil {
		return Condition{}
	}
	return *j.Suspension
}

// IsPaused reports whether the Job is suspended, or is about to be.
func (j *Job) IsPaused() bool { return j.Suspended || j.SpecSuspend }

// Condition is when and why a Job's condition last changed.
type Condition struct {
	At      time.Time `json:"at,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Ending is how a Job finished.
type Ending struct {
	Condition
	Outcome event.Outcome `json:"outcome"`
}
