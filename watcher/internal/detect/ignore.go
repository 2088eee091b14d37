package detect

import (
	"maps"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

// A deleted CronJob's Jobs go after it, and its annotations must outlast them.
const cronJobAfterlife = time.Hour

// CronJob is what a CronJob's annotations say for its Jobs.
type CronJob struct {
	Namespace string    `json:"namespace"`
	Ignore    string    `json:"ignore"`
	GoneAt    time.Time `json:"goneAt,omitzero"`
}

// TrimCronJob cuts a CronJob down.
func TrimCronJob(in *batchv1.CronJob) CronJob {
	return CronJob{Namespace: in.Namespace, Ignore: clip(in.Annotations[IgnoreAnnotation], maxNameBytes)}
}

// ObserveCronJob takes a CronJob's present state, with GoneAt set if it has been deleted.
func (k *Known) ObserveCronJob(uid string, cronJob CronJob, now time.Time) {
	delete(k.CronJobs, uid)
	if cronJob.Ignore != "" {
		k.CronJobs[uid] = cronJob
	}
	if !cronJob.GoneAt.IsZero() {
		maps.DeleteFunc(k.CronJobs, func(_ string, c CronJob) bool {
			return !c.GoneAt.IsZero() && now.Sub(c.GoneAt) > cronJobAfterlife
		})
	}
}

// ListedCronJobs takes, by UID, all the CronJobs that the watch on namespace sees.
func (k *Known) ListedCronJobs(namespace string, listed map[string]CronJob, now time.Time) {
	for uid, cronJob := range k.CronJobs {
		if _, present := listed[uid]; !present && cronJob.GoneAt.IsZero() && watches(namespace, cronJob.Namespace) {
			cronJob.GoneAt = now
			k.ObserveCronJob(uid, cronJob, now)
		}
	}
	for uid, cronJob := range listed {
		k.ObserveCronJob(uid, cronJob, now)
	}
}

func (k *Known) ignores(job Job) bool { return strings.EqualFold(k.ignoreValue(job), "true") }

// BadIgnore returns the ignore annotation of a Job in scope if it is neither true nor false.
func (k *Known) BadIgnore(job Job) string {
	value := k.ignoreValue(job)
	if k.ignores(job) || strings.EqualFold(value, "false") || !k.Scope.covers(job) {
		return ""
	}
	return value
}

func (k *Known) ignoreValue(job Job) string {
	if job.Ignore == "" && job.Owner != nil {
		return k.CronJobs[job.Owner.UID].Ignore
	}
	return job.Ignore
}
