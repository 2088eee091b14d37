package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Object is a run or a schedule of a described kind.
type Object = *unstructured.Unstructured

// Watching returns settings that list these presets.
func Watching(presets ...string) (settings config.Watch) {
	for _, name := range presets {
		described, err := config.Preset(name)
		if err != nil {
			panic(err)
		}
		settings.Workloads = append(settings.Workloads, described...)
	}
	return settings
}

// describe returns the description that has the kind, as that of its runs or of its schedules.
func (l *Leader) describe(kind string) (described *config.Workload, isSchedule bool) {
	for i := range l.Settings.Workloads {
		if w := &l.Settings.Workloads[i]; w.Kind == kind || w.Schedule != nil && w.Schedule.Kind == kind {
			return w, w.Kind != kind
		}
	}
	l.Fatalf("no description has the kind %s", kind)
	return nil, false
}

// WatchOn names the watch on Jobs, or on a described kind.
func (l *Leader) WatchOn(kind string) string {
	if kind == config.JobType().Kind {
		return ""
	}
	described, _ := l.describe(kind)
	return state.WatchOn(described.Type().String(), "")
}

// Create makes an object, whose UID is its name, with the first patch. Each of the others is a write of its own.
func (l *Leader) Create(kind, name, first string, later ...string) Object {
	l.Helper()
	described, _ := l.describe(kind)
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(described.Type().GroupVersion().WithKind(kind))
	o.SetNamespace("ns")
	o.SetName(name)
	o.SetUID(types.UID(name))
	o.SetCreationTimestamp(l.Stamp())
	l.write(watch.Added, o, first)
	l.Patch(o, later...)
	return o
}

// Patch merges YAML into the object, in which $NOW is the present.
func (l *Leader) Patch(o Object, patches ...string) {
	l.Helper()
	for _, patch := range patches {
		l.write(watch.Modified, o, patch)
	}
}

// Delete shows that an object has gone.
func (l *Leader) Delete(o Object) { l.write(watch.Deleted, o, "{}") }

func (l *Leader) write(change watch.EventType, o Object, patch string) {
	l.Helper()
	before, _ := o.MarshalJSON()
	after, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(patch, "$NOW", fmt.Sprintf("%q", l.Now.Format(time.RFC3339)))))
	if err == nil {
		after, err = jsonpatch.MergePatch(before, after)
	}
	if err != nil || o.UnmarshalJSON(after) != nil {
		l.Fatalf("%s: %v", patch, err)
	}
	o.SetResourceVersion(l.NextVersion())
	o.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: new(l.Stamp())}})
	l.objects[o.GetUID()] = o
	if change == watch.Deleted {
		delete(l.objects, o.GetUID())
	}
	switch described, isSchedule := l.describe(o.GetKind()); {
	case l.isInGap:
	case isSchedule:
		seen := workload.FromSchedule(o, described)
		if change == watch.Deleted {
			seen.GoneAt = l.Now
		}
		l.SendCronJob(seen)
	default:
		l.Collect(l.ObserveJob(l.WatchOn(o.GetKind()), change, workload.FromObject(o, described, nil), l.Now))
	}
}

// listedOf is what a list of one kind would show.
func listedOf[T any](l *Leader, kind string, trim func(Object) T) (listed []T) {
	for _, uid := range slices.Sorted(maps.Keys(l.objects)) {
		if o := l.objects[uid]; o.GetKind() == kind {
			listed = append(listed, trim(o))
		}
	}
	return listed
}

// listedRuns is what a list would show in place of a watch on runs.
func (l *Leader) listedRuns(watch string) []*state.Job {
	for i := range l.Settings.Workloads {
		if described := &l.Settings.Workloads[i]; l.WatchOn(described.Kind) == watch {
			return listedOf(l, described.Kind, func(o Object) *state.Job { return workload.FromObject(o, described, nil) })
		}
	}
	return l.ListedJobs()
}

// Relist shows a list of one kind, in place of its watch.
func (l *Leader) Relist(kind string) {
	listing := l.ListJobs(l.WatchOn(kind))
	listing.Add(l.listedRuns(l.WatchOn(kind)))
	l.Collect(listing.Finish(l.NextVersion(), nil, l.Now))
}

// Unseen keeps from the leader what changes does to objects of described kinds.
func (l *Leader) Unseen(changes func()) {
	l.isInGap = true
	changes()
	l.isInGap = false
}

// catchUpOn does for a described kind what CatchUp does for Jobs. It lists the runs only where the tracker would.
func (l *Leader) catchUpOn(described *config.Workload) {
	watch := l.WatchOn(described.Kind)
	if described.Schedule != nil {
		schedules := listedOf(l, described.Schedule.Kind, func(o Object) workload.CronJob { return workload.FromSchedule(o, described) })
		l.Collect(l.ObserveCronJobList(watch, schedules, l.Now))
	}
	if l.Cursor(watch).Reread {
		l.Reread(l.listedRuns(watch))
		l.Collect(l.FinishRereading(watch, l.Now))
	}
	if l.Cursor(watch).Version == "" {
		l.Relist(described.Kind)
	}
}

// NewLabelledPod creates a Pod that no Job controls.
func (l *Leader) NewLabelledPod(name string, labels map[string]string, changes ...PodChange) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Labels: labels, CreationTimestamp: l.Stamp()},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	l.SendPod(watch.Added, pod, changes...)
	return pod
}

// ChildOf has an object control the Job.
func ChildOf(owner Object) JobChange {
	return func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	}
}
