package workload

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// ReasonStopped is that of a run which its description calls aborted, and for which it gives no reason.
	ReasonStopped = "Stopped"
	// A controller's clock may be this far behind the API server's. A run that was seen to start gets the benefit of more doubt.
	controllerSkew, worstSkew = 5 * time.Second, 10 * time.Minute
)

// reading evaluates the expressions of a description on one object, and keeps the first fault.
type reading struct {
	object *unstructured.Unstructured
	fault  string
}

func read[T config.FieldValue](r *reading, key string, field config.Field[T]) T {
	value, err := field.Of(r.object)
	if err != nil && r.fault == "" {
		r.fault = strconv.Quote(key) + ": " + scrub.Name(err.Error())
	}
	return value
}

func readTime(r *reading, key string, field config.Field[time.Time]) time.Time {
	return diagnose.TimeOf(&metav1.Time{Time: read(r, key, field).Truncate(time.Second)})
}

// FromObject cuts an object of a described kind down to a run. Of its annotations, only those in include are kept.
func FromObject(in *unstructured.Unstructured, described *config.Workload, include []string) *state.Job {
	r, job := &reading{object: in}, fromMetadata(in, include)
	w := &state.Workload{APIVersion: described.APIVersion, Kind: described.Kind, WrittenAt: lastWrite(in)}
	job.Workload, job.Annotations = w, annotations.Read(in.GetAnnotations())

	outcome := readOutcome(r, described)
	if run := read(r, "run", described.Run); run != "" {
		w.Run = fmt.Sprintf("%.6x", sha256.Sum256([]byte(run)))
	}
	w.MayRerun, w.IsUnclear = !described.Run.IsZero(), r.fault != ""

	job.StartedAt = readTime(r, "startedAt", described.StartedAt)
	if outcome != event.OutcomeUnfinished && !w.IsUnclear {
		job.readEnding(r, described, outcome)
	} else if read(r, "suspended", described.Suspended) {
		job.Suspended, job.Suspension = true, &state.Condition{At: w.WrittenAt}
	}
	if described.StartedAt.IsZero() && !job.Suspended {
		job.StartedAt = job.CreatedAt
	}

	w.Series, w.Schedule = scrub.Name(read(r, "series", described.Series)), scheduleOf(in, described)
	if pods := described.Pods; pods != nil {
		value := in.GetName()
		if !pods.Value.IsZero() {
			value = scrub.Name(read(r, "pods.value", pods.Value))
		}
		if value != "" {
			w.PodKey = state.PodKeyOf(job.Kind(), job.Namespace, value)
		}
		w.NeedsAllPods = read(r, "pods.needsAll", pods.NeedsAll)
	}
	w.Fault = r.fault
	return job.Job
}

func readOutcome(r *reading, described *config.Workload) event.Outcome {
	succeeded, failed, aborted := read(r, "succeeded", described.Succeeded), read(r, "failed", described.Failed), read(r, "aborted", described.Aborted)
	switch {
	case aborted:
		return event.OutcomeAborted
	case failed:
		return event.OutcomeFailed
	case succeeded:
		return event.OutcomeSucceeded
	}
	return event.OutcomeUnfinished
}

func (j trimmer) readEnding(r *reading, described *config.Workload, outcome event.Outcome) {
	finishedAt := readTime(r, "finishedAt", described.FinishedAt)
	j.Ending = &state.Ending{Outcome: outcome, Condition: state.Condition{
		At: cmp.Or(finishedAt, j.Workload.WrittenAt), Reason: scrub.Name(read(r, "reason", described.Reason)),
		Message: j.clip(scrub.Output(read(r, "message", described.Message)), scrub.MaxMessageBytes),
	}}
	if outcome == event.OutcomeAborted {
		j.Ending.Reason = cmp.Or(j.Ending.Reason, ReasonStopped)
	}
	lastSign := cmp.Or(finishedAt, j.StartedAt, j.CreatedAt)
	j.Workload.IsOld = lastSign.Add(controllerSkew).Before(j.CreatedAt)
}

// lastWrite is by the API server's clock. It is zero for an object without managedFields.
func lastWrite(in metav1.Object) (at time.Time) {
	for _, entry := range in.GetManagedFields() {
		at = clock.Later(at, diagnose.TimeOf(entry.Time))
	}
	return at
}

// scheduleOf takes an owner that is not marked as the controller too, as Spark's operator leaves it.
func scheduleOf(in metav1.Object, described *config.Workload) *event.Owner {
	if described.Schedule == nil {
		return nil
	}
	schedule := &event.Owner{APIVersion: described.APIVersion, Kind: described.Schedule.Kind, Name: in.GetLabels()[described.Schedule.Label]}
	owners := in.GetOwnerReferences()
	isSchedule := func(o metav1.OwnerReference) bool {
		return state.KindName(o.APIVersion, o.Kind) == described.ScheduleType().String()
	}
	if i := slices.IndexFunc(owners, isSchedule); i >= 0 {
		schedule.Name, schedule.UID = scrub.Name(owners[i].Name), scrub.Name(string(owners[i].UID))
	}
	if schedule.Name == "" {
		return nil
	}
	return schedule
}

// IsOldNews reports whether the run was over before its object was there, or before its kind was watched.
func IsOldNews(job *state.Job) bool {
	return job.Workload != nil && job.Workload.IsOld && job.Ending != nil
}

// WithAge returns a workload's run with IsOld as given.
func WithAge(job *state.Job, isOld bool) *state.Job {
	same, w := *job, *job.Workload
	same.Workload, w.IsOld = &w, isOld
	return &same
}
