package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

var worldNamespaces = []string{"a", "b"}

// No controller starts the runs, so a CronJob with this schedule misses one when days pass.
const daily = "0 12 * * *"

// worldCluster is all that has ever been in the cluster.
type worldCluster struct {
	runs  []*worldRun
	crons []*worldCronJob
	// deletedAt and createdAt are of namespaces, under the model's lock.
	deletedAt, createdAt map[string]time.Time
}

type worldCronJob struct {
	*batchv1.CronJob
	goneAt time.Time
	// missedAt is when it last missed a run, and keys holds every series that it has been in.
	missedAt time.Time
	keys     []event.SeriesKey
	// wentWithNamespace means that nothing of it counts any more.
	wentWithNamespace bool
	// wasSeen is false for one that came and went while no replica led. The feed of CronJobs replays nothing.
	wasSeen bool
}

type worldRun struct {
	*batchv1.Job
	cron    *worldCronJob // nil unless it is a run of one
	pod     *corev1.Pod   // nil while it is suspended, or has not started
	outcome event.Outcome // empty until it has ended
	endedAt time.Time
	// stuckAt is when its Pod began to wait, or zero. mayBeStuck lasts through a suspension, until it has moved.
	stuckAt    time.Time
	mayBeStuck bool
	isGone     bool
	// keys holds every series that it has been in, and the zero key if it has been ignored or out of scope.
	keys                         []event.SeriesKey
	isHistory, wentWithNamespace bool
}

func stamp() metav1.Time { return metav1.Time{Time: time.Now().UTC().Truncate(time.Second)} }

func (w *world) getNamespace(_ context.Context, name string) (*corev1.Namespace, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.deletedAt[name].IsZero() {
		return nil, apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Time{Time: w.createdAt[name]}}}, nil
}

func (w *world) liveRuns() []*worldRun {
	return slices.DeleteFunc(slices.Clone(w.runs), func(r *worldRun) bool { return r.isGone })
}

func (w *world) liveCrons() []*worldCronJob {
	return slices.DeleteFunc(slices.Clone(w.crons), func(c *worldCronJob) bool { return !c.goneAt.IsZero() })
}

func (w *world) changeCluster() {
	switch roll, crons := w.random.IntN(100), w.liveCrons(); {
	case roll < 1:
		w.deleteNamespace(pick(w, worldNamespaces...))
	case roll < 7 || len(crons) == 0:
		w.createCronJob()
	case roll < 10:
		w.deleteCronJob(pick(w, crons...))
	case roll < 18:
		c := pick(w, crons...)
		w.annotate(c.CronJob, &c.ObjectMeta)
	case roll < 30:
		w.createRun(pick(w, crons...))
	case roll < 38:
		w.createRun(nil)
	case roll < 40:
		w.flap(pick(w, crons...))
	default:
		w.changeRun()
	}
	w.noteKeys()
}

// newMeta is false while the namespace is deleted. It is created again only after that has had the time to show.
func (w *world) newMeta(namespace, name string) (_ metav1.ObjectMeta, canCreate bool) {
	if deletedAt := w.deletedAt[namespace]; deletedAt.After(w.settled.at) {
		return metav1.ObjectMeta{}, false
	} else if !deletedAt.IsZero() {
		w.locked(func() { w.deletedAt[namespace], w.createdAt[namespace] = time.Time{}, stamp().Time })
	}
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint("u", w.changeLog.version())), Generation: 1, CreationTimestamp: stamp(),
		Labels: map[string]string{"tier": pick(w, "prod", "prod", "test")}, Annotations: map[string]string{},
	}, true
}

func (w *world) createCronJob() {
	namespace, name := pick(w, worldNamespaces...), pick(w, "nightly", "backup")
	before := w.latestCronJob(namespace, name)
	if before != nil && before.goneAt.IsZero() {
		return
	}
	meta, canCreate := w.newMeta(namespace, name)
	if !canCreate {
		return
	}
	if before != nil {
		w.reach("a CronJob created again")
	}
	c := &worldCronJob{CronJob: &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{Schedule: pick(w, modelSchedule, daily)}}, wasSeen: w.stop != nil}
	c.Spec.JobTemplate.Labels = c.Labels
	if w.oneIn(3) {
		c.Annotations["jobherald/success-within"] = promise.String()
	}
	w.note("CronJob %s is created: %s %v %v", describe(c), c.Spec.Schedule, c.Labels, c.Annotations)
	w.crons = append(w.crons, c)
	w.changeLog.write(k8swatch.Added, c.CronJob)
}

func describe(o metav1.Object) string {
	return fmt.Sprintf("%s/%s (%s)", o.GetNamespace(), o.GetName(), o.GetUID())
}

// latestCronJob returns nil if there has never been one of this name.
func (w *world) latestCronJob(namespace, name string) *worldCronJob {
	for _, c := range slices.Backward(w.crons) {
		if c.Namespace == namespace && c.Name == name {
			return c
		}
	}
	return nil
}

func (w *world) deleteCronJob(c *worldCronJob) {
	w.note("CronJob %s is deleted", describe(c))
	c.goneAt = time.Now()
	w.changeLog.write(k8swatch.Deleted, c.CronJob)
	time.Sleep(50 * time.Millisecond) // the garbage collector follows
	for _, r := range w.liveRuns() {
		if r.cron == c {
			w.deleteRun(r)
		}
	}
}

func (w *world) deleteNamespace(name string) {
	w.note("namespace %s is deleted", name)
	w.locked(func() { w.deletedAt[name] = time.Now() })
	time.Sleep(5 * time.Second) // as Kubernetes does
	for _, c := range w.crons {
		c.wentWithNamespace = c.wentWithNamespace || c.Namespace == name
		if c.wentWithNamespace && c.goneAt.IsZero() {
			w.deleteCronJob(c)
		}
	}
	for _, r := range w.runs {
		r.wentWithNamespace = r.wentWithNamespace || r.Namespace == name
		if r.wentWithNamespace && !r.isGone {
			w.deleteRun(r)
		}
	}
}

// annotate adds an annotation, or more often removes one that is there.
func (w *world) annotate(changed object, meta *metav1.ObjectMeta) {
	choices := [][2]string{{"jobherald/ignore", "true"}, {"jobherald/series", "etl"}, {"jobherald/mute-until", w.aWhileFromNow().Format(time.RFC3339)}}
	chosen := pick(w, choices...)
	if i := slices.IndexFunc(choices, func(c [2]string) bool { return meta.Annotations[c[0]] != "" }); i >= 0 && !w.oneIn(3) {
		chosen = choices[i]
	}
	if meta.Annotations[chosen[0]] == "" {
		meta.Annotations[chosen[0]] = chosen[1]
	} else {
		delete(meta.Annotations, chosen[0])
	}
	w.note("%s has the annotations %v", describe(meta), meta.Annotations)
	w.locked(func() { delete(w.settled.mutes, string(meta.UID)) })
	w.changeLog.write(k8swatch.Modified, changed)
}

// createRun takes nil for a Job that no CronJob owns. One of those has the name of a CronJob.
func (w *world) createRun(c *worldCronJob) {
	namespace, name, suffix := pick(w, worldNamespaces...), pick(w, "nightly", "migrate", "sync-", "load-"), fmt.Sprint("x", len(w.runs))
	if c != nil {
		namespace, name = c.Namespace, c.Name+"-"
	}
	meta, canCreate := w.newMeta(namespace, name)
	if !canCreate {
		return
	}
	for _, former := range w.liveRuns() {
		if former.Namespace == namespace && former.Name == name { // as Helm does
			w.deleteRun(former)
		}
	}
	r := &worldRun{Job: &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Suspend: new(false)}}, cron: c}
	switch {
	case c != nil:
		r.Name, r.Labels, r.OwnerReferences = name+suffix, c.Labels, controlledBy(c, "CronJob")
	case strings.HasSuffix(name, "-"):
		r.Name, r.GenerateName = name+suffix, name
	}
	if name == "load-" {
		r.Annotations["jobherald/series"] = "etl"
	}
	if w.oneIn(6) {
		r.Annotations["jobherald/expected-duration"] = patience.String()
	}
	w.note("Job %s is created: %v %v", describe(r), r.Labels, r.Annotations)
	w.runs = append(w.runs, r)
	w.changeLog.write(k8swatch.Added, r.Job)
	if !w.oneIn(8) {
		w.startRun(r)
	}
}

func (w *world) flap(c *worldCronJob) {
	for _, outcome := range []event.Outcome{event.OutcomeFailed, event.OutcomeSucceeded, event.OutcomeFailed} {
		w.createRun(c)
		w.noteKeys()
		r := w.runs[len(w.runs)-1]
		if r.pod == nil {
			w.startRun(r)
		}
		w.move(r)
		w.pause()
		w.end(r, outcome)
		w.pause()
	}
}

// changeRun takes one a step further, and prefers those that have not ended.
func (w *world) changeRun() {
	runs := w.liveRuns()
	if !w.oneIn(5) {
		runs = slices.DeleteFunc(runs, func(r *worldRun) bool { return r.outcome != "" })
	}
	if len(runs) == 0 {
		w.createRun(nil)
		w.noteKeys()
		return
	}
	switch r, roll := pick(w, runs...), w.random.IntN(20); {
	case roll < 2, r.outcome != "" && (roll < 12 || r.cron != nil):
		w.deleteRun(r)
	case roll < 5, r.outcome != "":
		w.annotate(r.Job, &r.ObjectMeta)
	case r.pod == nil:
		w.startRun(r)
	case roll < 7:
		w.suspend(r)
	case roll < 11:
		w.end(r, event.OutcomeFailed)
	case r.mayBeStuck:
		w.move(r)
	default:
		w.end(r, pick(w, event.OutcomeSucceeded, event.OutcomeSucceeded, event.OutcomeFailed))
	}
	w.noteKeys()
}

func (w *world) startRun(r *worldRun) {
	if *r.Spec.Suspend {
		w.setSuspended(r, corev1.ConditionFalse)
	}
	r.Status.StartTime, r.Status.Active = new(stamp()), 1
	w.changeLog.write(k8swatch.Modified, r.Job)
	name := fmt.Sprint(r.Name, "-", w.changeLog.version())
	r.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: stamp(), OwnerReferences: controlledBy(r.Job, "Job")},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever},
	}
	sim.Waits("ImagePullBackOff")(r.pod)
	r.pod.Status.Phase, r.stuckAt, r.mayBeStuck = corev1.PodPending, time.Now(), true
	w.changeLog.write(k8swatch.Added, r.pod)
	w.note("Job %s starts, and waits for its image", describe(r))
	if !w.oneIn(3) {
		w.move(r)
	}
}

func (w *world) move(r *worldRun) {
	w.note("Job %s runs", describe(r))
	sim.In("main", corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: stamp()}})(r.pod)
	r.stuckAt, r.mayBeStuck = time.Time{}, false
	w.changeLog.write(k8swatch.Modified, r.pod)
}

func (w *world) setSuspended(r *worldRun, is corev1.ConditionStatus) {
	r.Spec.Suspend, r.Generation = new(is == corev1.ConditionTrue), r.Generation+1
	r.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: is, LastTransitionTime: stamp()}}
}

func (w *world) suspend(r *worldRun) {
	w.note("Job %s is suspended", describe(r))
	w.setSuspended(r, corev1.ConditionTrue)
	r.Status.Active = 0
	w.changeLog.write(k8swatch.Modified, r.Job)
	w.changeLog.write(k8swatch.Deleted, r.pod)
	r.pod, r.stuckAt = nil, time.Time{}
}

// end fails a run that is stuck by its deadline.
func (w *world) end(r *worldRun, outcome event.Outcome) {
	w.note("Job %s has %s", describe(r), outcome)
	condition, code := batchv1.JobCondition{Type: batchv1.JobFailed, Reason: batchv1.JobReasonDeadlineExceeded}, int32(1)
	if outcome == event.OutcomeSucceeded {
		condition, code, r.Status.Succeeded, r.Status.CompletionTime = batchv1.JobCondition{Type: batchv1.JobComplete}, 0, 1, new(stamp())
	}
	if !r.mayBeStuck {
		sim.In("main", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: stamp()}})(r.pod)
		w.changeLog.write(k8swatch.Modified, r.pod)
	}
	condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, stamp()
	r.Status.Active, r.Status.Conditions = 0, append(r.Status.Conditions, condition)
	r.outcome, r.endedAt, r.isHistory = outcome, time.Now(), w.replicas == 0
	w.changeLog.write(k8swatch.Modified, r.Job)
	if r.cron != nil && outcome == event.OutcomeSucceeded {
		time.Sleep(50 * time.Millisecond) // the CronJob controller follows
		r.cron.Status.LastSuccessfulTime = r.Status.CompletionTime
		w.changeLog.write(k8swatch.Modified, r.cron.CronJob)
	}
	if w.oneIn(4) { // a TTL of 0
		w.deleteRun(r)
	}
}

func (w *world) deleteRun(r *worldRun) {
	w.note("Job %s is deleted", describe(r))
	if r.outcome == "" {
		r.outcome, r.endedAt, r.isHistory = event.OutcomeAborted, time.Now(), w.replicas == 0
	}
	r.isGone = true
	w.changeLog.write(k8swatch.Deleted, r.Job)
	if r.pod != nil {
		w.changeLog.write(k8swatch.Deleted, r.pod)
	}
}

// mendAll lets each run succeed or deletes it, and deletes the CronJobs, which would miss their runs. Nobody resolves anything.
func (w *world) mendAll() {
	for _, r := range w.liveRuns() {
		if r.outcome == "" && r.pod != nil && w.oneIn(2) {
			w.move(r)
			w.end(r, event.OutcomeSucceeded)
		} else if r.outcome == "" {
			w.deleteRun(r)
		}
		w.pause()
	}
	for _, c := range w.liveCrons() {
		w.deleteCronJob(c)
	}
}
