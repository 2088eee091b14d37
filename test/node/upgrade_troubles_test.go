//go:build node && upgrade

package node

import (
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// oldTroubles are the series for which the earlier release pages before the upgrade, and which all end.
var oldTroubles = []string{"nightly", "hourly", "migrate", "etl", "report-x7k2p", "stuck"}

// messagesAbout counts the first, a reply for each further failure, and the end.
func messagesAbout(series string) int {
	switch {
	case series == "nightly":
		return 4
	case slices.Contains(oldTroubles, series):
		return 2
	}
	return 1
}

var onCall = jobs.Labelled("oncall", "true")

func (u *upgrade) troublesBefore() {
	u.Helper()
	u.silence = strings.Fields(u.jobherald("silence", "add", u.workload+"/silenced", "--for", "2h", "--comment", "the database moves"))[0]
	for _, name := range []string{"nightly", "hourly", "silenced"} {
		u.createCronJob(name)
	}
	// One at a time, so that each has a thread in Slack and none is in a digest.
	for i, begin := range []func(){
		func() { u.run("nightly-1", event.JobFailed, jobs.RunOf(u.cronJobs["nightly"])) },
		func() { u.run("hourly-1", event.JobFailed, jobs.RunOf(u.cronJobs["hourly"])) },
		func() { u.run("migrate", event.JobFailed, jobs.TTLZero) },
		func() { u.run("etl-1", event.JobFailed, jobs.Annotated("jobherald/series", "etl")) },
		func() {
			u.run("report-x7k2p", event.JobFailed, func(job *batchv1.Job) { job.GenerateName = "report-" })
		},
		u.createStuckJob,
	} {
		begin()
		u.awaitSlack(oldTroubles[i], 1)
	}
	u.run("silenced-1", event.JobFailed, jobs.RunOf(u.cronJobs["silenced"]))
	u.awaitIncidents(oldTroubles...)
}

// troublesMidway happen while an old and a new Pod run side by side.
func (u *upgrade) troublesMidway() {
	u.Helper()
	u.run("nightly-2", event.JobFailed, jobs.RunOf(u.cronJobs["nightly"]))
	u.run("silenced-2", event.JobFailed, jobs.RunOf(u.cronJobs["silenced"]))
	u.run("hourly-2", event.JobSucceeded, jobs.RunOf(u.cronJobs["hourly"]))
	u.awaitSlack("hourly", messagesAbout("hourly"))
}

func (u *upgrade) troublesAfterwards() {
	u.Helper()
	u.run("nightly-3", event.JobFailed, jobs.RunOf(u.cronJobs["nightly"]))
	u.run("silenced-3", event.JobFailed, jobs.RunOf(u.cronJobs["silenced"]))
	u.load.stop()
	open := slices.Concat(u.load.paged, slices.DeleteFunc(slices.Clone(oldTroubles), func(name string) bool { return name == "hourly" }))
	u.awaitIncidents(open...)
	u.awaitAlerts(append(open, "silenced")...)

	for _, end := range []struct {
		series string
		do     func()
	}{
		{"nightly", func() { u.run("nightly-4", event.JobSucceeded, jobs.RunOf(u.cronJobs["nightly"])) }},
		{"migrate", func() { u.run("migrate", event.JobSucceeded) }},
		{"etl", func() { u.run("etl-2", event.JobSucceeded, jobs.Annotated("jobherald/series", "etl")) }},
		{"report-x7k2p", func() { u.jobherald("alert", "resolve", u.workload+"/report-x7k2p") }},
		{"stuck", func() { u.kubectl("create", "secret", "generic", "late", "--namespace", u.workload) }},
	} {
		end.do()
		u.awaitSlack(end.series, messagesAbout(end.series))
	}
	u.awaitIncidents(u.load.paged...)
	if told := u.slackAbout("silenced"); len(told) > 0 {
		u.Errorf("the silence did not hold: %s", told[0].Shown())
	}
	u.jobherald("silence", "expire", u.silence)
}

func (u *upgrade) createCronJob(name string) {
	u.Helper()
	template := jobs.Foreign(u.workload, name, onCall, jobs.Labelled("release", u.namespace))
	cronJob, err := shared.BatchV1().CronJobs(u.workload).Create(u.ctx, &batchv1.CronJob{
		ObjectMeta: template.ObjectMeta,
		Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		},
	}, metav1.CreateOptions{})
	u.must(err)
	u.cronJobs[name] = cronJob
}

// createStuckJob makes one whose container needs the Secret "late".
func (u *upgrade) createStuckJob() {
	u.Helper()
	job := jobs.Real(u.workload, "stuck", "", onCall, jobs.Labelled("release", u.namespace), jobs.Annotated("jobherald/stuck-after", "15s"))
	container := shell("main", "true")
	container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "late"}}}}
	job.Spec.Template.Spec.Containers = []corev1.Container{container}
	job, err := shared.BatchV1().Jobs(u.workload).Create(u.ctx, job, metav1.CreateOptions{})
	u.must(err)
	u.load.expect(job, event.JobSucceeded)
}

// run starts and ends a Job for which someone is on call.
func (u *upgrade) run(name string, verdict event.Type, options ...jobs.Option) {
	u.Helper()
	job, err := u.load.start(name, append(options, onCall)...)
	u.must(err)
	u.must(u.load.end(job, verdict))
}

// seriesOf takes a dedup_key of either release.
func seriesOf(key string) string { return path.Base(key) }

func (u *upgrade) awaitIncidents(series ...string) {
	u.Helper()
	u.awaitNames("PagerDuty's open incidents", series, func() (open []string) {
		for _, key := range u.pager.Open() {
			open = append(open, seriesOf(key))
		}
		return open
	})
}

func (u *upgrade) awaitNames(what string, want []string, list func() []string) {
	u.Helper()
	u.until(what, func() error { return sameNames(list(), want) })
}

// sameNames passes over the order, and counts repeats.
func sameNames(got, want []string) error {
	surplus := map[string]int{}
	for _, name := range got {
		surplus[name]++
	}
	for _, name := range want {
		surplus[name]--
	}
	maps.DeleteFunc(surplus, func(_ string, count int) bool { return count == 0 })
	return await.That(len(surplus) == 0, "of %d, there are this many too many: %v", len(want), surplus)
}
