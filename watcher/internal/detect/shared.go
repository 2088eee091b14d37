package detect

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// shared is what the detectors have in common. Only its State is stored: each leader works out the rest anew.
type shared struct {
	// State may be read by the caller, and is changed only by the detectors.
	State state.State

	cluster  string
	settings config.Watch
	feeds    map[string]feeds // by the watch's namespace
	timers   timers
	warnings map[string]diagnose.Warning // the latest, by the UID of what it is about
	lookups  lookups
	series   *seriesStore
	interner state.Interner
	// cronJobUIDs has the latest CronJob of each name, which may be gone.
	cronJobUIDs map[types.NamespacedName]string
	// reportsAll means that someone has asked about these very Jobs, so that jobherald/ignore does not count.
	reportsAll bool
}

// watches says whether the watch on one namespace sees the objects of another.
func watches(watched, namespace string) bool { return watched == "" || watched == namespace }

// watchOf names the watch that sees the objects of namespace.
func (d *shared) watchOf(namespace string) string {
	if _, own := d.State.Cursors[namespace]; own {
		return namespace
	}
	return ""
}

// cronJobOf returns what is known of a run's CronJob, which may be nothing, and whether the Job is a run.
// An owner reference is its author's word, and must not reach into another namespace.
func (d *shared) cronJobOf(job *state.Job) (cronJob state.CronJob, isRun bool) {
	owner := job.Owner
	if owner == nil || !IsCronJob(owner.APIVersion, owner.Kind) {
		return state.CronJob{}, false
	}
	cronJob, isKnown := d.State.CronJobs[owner.UID]
	if !isKnown || cronJob.Namespace != job.Namespace {
		return state.CronJob{Namespace: job.Namespace}, !isKnown
	}
	return cronJob, true
}

// latestCronJobOf returns the CronJob that a run counts for: its owner, or one that has since taken the owner's name.
func (d *shared) latestCronJobOf(job *state.Job) (uid string, cronJob state.CronJob, isRun bool) {
	cronJob, isRun = d.cronJobOf(job)
	if !isRun {
		return "", cronJob, false
	}
	if uid, found := d.cronJobUIDs[types.NamespacedName{Namespace: job.Namespace, Name: job.Owner.Name}]; found {
		return uid, d.State.CronJobs[uid], true
	}
	return job.Owner.UID, cronJob, true
}

func (d *shared) annotationsOf(job *state.Job) annotations.Effective {
	cronJob, _ := d.cronJobOf(job)
	effective := annotations.Merge(job.Annotations, cronJob.Annotations)
	if d.reportsAll {
		effective.Ignore = ""
	}
	return effective
}
