package state

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/jobherald/jobherald/watcher/event"
)

// Workload is what a run has beyond a Job, if it is of another kind.
type Workload struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Round
	// Series is what the description's expression of that name gives.
	Series string `json:"series,omitempty"`
	// Schedule has no UID if only a label names it.
	Schedule *event.Owner `json:"schedule,omitempty"`
	// PodKey is empty if no Pods are known to do its work.
	PodKey       string `json:"podKey,omitempty"`
	NeedsAllPods bool   `json:"needsAllPods,omitempty"`
	// IsUnclear means that Fault keeps it from having a verdict.
	IsUnclear bool `json:"unclear,omitempty"`
	// IsOld means that no ending in this version is news: the object was restored with it, or is as it was before its kind was watched.
	IsOld bool `json:"old,omitempty"`
	// WrittenAt is the object's last change. It stands in for the times that the object does not give.
	WrittenAt time.Time `json:"-"`
}

// Round is what must be remembered of an object's run for as long as the object is there. It is zero for most.
type Round struct {
	// MayRerun means that objects of its kind can run again, and Run is then a digest of what tells the runs apart, or empty.
	MayRerun bool   `json:"mayRerun,omitempty"`
	Run      string `json:"run,omitempty"`
	// Rerun is data.job.run. It is empty for the first run that was seen.
	Rerun string `json:"rerun,omitempty"`
	// Fault says which expression has failed on the object, and why.
	Fault string `json:"fault,omitempty"`
}

// IsLasting reports whether a finished object's mark is needed for as long as the object is there.
func (r Round) IsLasting() bool { return r.MayRerun || r.Fault != "" }

// Kind is a watched kind of run other than Job.
type Kind struct {
	// Name has the group, as in "Workflow.argoproj.io". Wherever such a name is taken, the empty one stands for Jobs.
	Name string `json:"name"`
	// Schedule is the kind of its schedules, without the group, or empty.
	Schedule string `json:"schedule,omitempty"`
	HasPods  bool   `json:"pods,omitempty"`
	// Digest changes with its description.
	Digest string `json:"digest"`
}

// KindName is the Name of a Kind.
func KindName(apiVersion, kind string) string {
	if apiVersion == "" || apiVersion == event.JobAPIVersion {
		return ""
	}
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind().String()
}

// Kind is the Name of the run's Kind.
func (j *Job) Kind() string {
	if j.Workload == nil {
		return ""
	}
	return KindName(j.Workload.APIVersion, j.Workload.Kind)
}

// Noun is its kind without the group.
func (j *Job) Noun() string {
	if j.Workload == nil {
		return event.JobKind
	}
	return j.Workload.Kind
}

// Round is zero for a Job.
func (j *Job) Round() Round {
	if j.Workload == nil {
		return Round{}
	}
	return j.Workload.Round
}

// RunUID tells the run from the object's others.
func (j *Job) RunUID() string { return event.RunUID(j.UID, j.Round().Rerun) }

// PodKey is the key of its PodSummary.
func (j *Job) PodKey() string {
	if j.Workload == nil {
		return j.UID
	}
	return cmp.Or(j.Workload.PodKey, j.UID)
}

// PodKeyOf is the PodKey of the run whose Pods have this value in their kind's label.
func PodKeyOf(kind, namespace, value string) string { return namespace + "/" + kind + "/" + value }

// WatchOn names the watch on one kind in a namespace, or in all for "". That on Jobs goes by the namespace alone.
func WatchOn(kind, namespace string) string {
	if kind == "" {
		return namespace
	}
	return namespace + "/" + kind
}

// SplitWatch undoes WatchOn.
func SplitWatch(watch string) (kind, namespace string) {
	namespace, kind, _ = strings.Cut(watch, "/")
	return kind, namespace
}

// Sees reports whether the watch is on this namespace, or on all.
func Sees(watch, namespace string) bool {
	_, watched := SplitWatch(watch)
	return watched == "" || watched == namespace
}

// Shows reports whether the watch shows the runs of this kind in namespace.
func Shows(watch, kind, namespace string) bool {
	watched, _ := SplitWatch(watch)
	return watched == kind && Sees(watch, namespace)
}

// ChildFailure is the first failure among a run's children that no later try has made good.
type ChildFailure struct {
	Name     string      `json:"name"`
	At       time.Time   `json:"at"`
	Cause    event.Cause `json:"cause"`
	Sentence string      `json:"sentence"`
	// MayQuoteLog means that watch.logLines was on.
	MayQuoteLog bool `json:"mayQuoteLog,omitempty"`
	// IsRetried means that a child of that name has begun since, so that it explains no verdict.
	IsRetried bool `json:"retried,omitempty"`
	// Streak counts the children's short tries in a row that have failed, the first of them at Since.
	Streak int32     `json:"streak,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}
