package e2e

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

const ignore = "jobherald/ignore"

func TestAFirstStartReportsNoHistory(t *testing.T) {
	e := newEnv(t)
	old := e.foreign("old", failed())
	underWay := e.foreign("under-way", running())
	d := e.start()
	e.update(old, jobs.Labelled("touched", "yes"))
	e.expect(d, stories{})

	e.setStatus(underWay, succeeded())
	e.delete(old)
	e.expect(d, stories{"under-way": "succeeded", "old": "deleted"})
}

func TestListedNamespacesNeedNoClusterWideRequestAndJobsAreOnlyRead(t *testing.T) {
	e := newEnv(t)
	second, unlisted := e.newNamespace("second"), e.newNamespace("unlisted")
	e.watchNamespaces(e.namespace, second)
	proxy := e.throughProxy(nil)
	d := e.start()
	e.create(jobs.Foreign(unlisted, "unlisted"), failed())
	e.create(jobs.Foreign(second, "second"), failed())
	e.expect(d, stories{"second": "started failed"})
	e.must(d.Terminate())

	for _, request := range proxy.matching(func(request string) bool {
		return !strings.Contains(request, "/namespaces/") || isWrite(request) && !strings.Contains(request, e.account.Namespace)
	}) {
		e.Errorf("the daemon asked for %s", request)
	}
}

func TestAllNamespacesLessTheExcluded(t *testing.T) {
	e := newPrivateEnv(t)
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, ""))
	ci, other := e.newNamespace("ci"), e.newNamespace("other")

	// From a list to all: the listed namespace loses nothing, and the new one brings no history.
	e.must(e.start().Terminate())
	e.foreign("in-the-gap", succeeded())
	e.create(jobs.Foreign(other, "other-history"), failed())
	e.watch = `{excludeNamespaces: ["ci-*"]}`
	d := e.start()
	e.create(jobs.Foreign(other, "other"), failed())
	ciUnderWay := e.create(jobs.Foreign(ci, "ci-under-way"), running())
	want := stories{"in-the-gap": "started succeeded", "other": "started failed"}
	e.expect(d, want)

	// The exclusion is lifted.
	e.must(d.Terminate())
	e.create(jobs.Foreign(ci, "ci-history"), failed())
	e.watch = ""
	d = e.start()
	e.setStatus(ciUnderWay, succeeded())
	want["ci-under-way"] = "succeeded"
	e.expect(d, want)
}

func TestNamespacesAreAddedAndRemovedBetweenRuns(t *testing.T) {
	e := newEnv(t)
	removed, added := e.newNamespace("removed"), e.newNamespace("added")
	e.watchNamespaces(e.namespace, removed)
	d := e.start()
	left := e.create(jobs.Foreign(removed, "left-behind"), running())
	want := stories{"left-behind": "started"}
	e.expect(d, want)
	e.must(d.Terminate())

	e.create(jobs.Foreign(added, "history"), failed())
	underWay := e.create(jobs.Foreign(added, "under-way"), running())
	e.foreign("in-the-gap", failed())
	e.watchNamespaces(e.namespace, added)
	d = e.start()
	e.setStatus(underWay, succeeded())
	want["under-way"], want["in-the-gap"] = "succeeded", "started failed"
	e.settle(d, added)
	e.expect(d, want)
	e.must(d.Terminate())

	// The removed namespace was forgotten, so it comes back as a new one.
	e.delete(left)
	e.watchNamespaces(e.namespace, removed)
	d = e.start()
	e.settle(d, removed)
	e.expect(d, want)
}

func TestSelector(t *testing.T) {
	e := newEnv(t)
	e.watch = "{namespaces: [" + e.namespace + "], selector: team=billing}"
	d := e.start()
	billing := jobs.Labelled("team", "billing")
	e.foreign("unselected", failed())
	leaves := e.create(jobs.Foreign(e.namespace, "leaves", billing), running())
	e.update(leaves, jobs.Labelled("team", "data"))
	joins := e.foreign("joins", running())
	e.update(joins, billing)
	e.setStatus(joins, failed())
	e.update(e.foreign("joins-too-late", failed()), billing)
	e.expect(d, stories{"leaves": "started", "joins": "failed"}, billing)
}

func TestIgnoreAnnotation(t *testing.T) {
	e := newEnv(t)
	cronJobs := e.cluster.BatchV1().CronJobs(e.namespace)
	cronJob, err := cronJobs.Create(e.ctx, &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "quiet", Annotations: map[string]string{ignore: "true"}},
		Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec},
		},
	}, metav1.CreateOptions{})
	e.must(err)
	owned := jobs.RunOf(cronJob)
	d := e.start()

	e.create(jobs.Foreign(e.namespace, "on-job", jobs.Annotated(ignore, "true")), failed())
	e.create(jobs.Foreign(e.namespace, "on-template", func(job *batchv1.Job) { job.Spec.Template.Annotations[ignore] = "true" }), failed())
	onCronJob := e.create(jobs.Foreign(e.namespace, "on-cronjob", owned), succeeded())
	e.create(jobs.Foreign(e.namespace, "overridden", owned, jobs.Annotated(ignore, "false")), failed())
	e.create(jobs.Foreign(e.namespace, "bad-value", jobs.Annotated(ignore, "maybe")), running(), failed())
	e.must(cronJobs.Delete(e.ctx, cronJob.Name, metav1.DeleteOptions{}))
	e.awaitGone(onCronJob)

	e.expect(d, stories{"overridden": "started failed deleted", "bad-value": "started failed"})
	wantEqual(e, "the number of warnings", len(d.Logged(ignore)), 1)
}

func TestMissingRightsOnOneNamespaceOrOnCronJobsCostNoOtherVerdict(t *testing.T) {
	e := newEnv(t)
	closed, err := e.cluster.NewNamespace(e.ctx, "closed")
	e.must(err)
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, e.namespace, "cronjobs"))
	e.watchNamespaces(closed, e.namespace)
	d := e.start()
	e.foreign("open", failed())
	e.expect(d, stories{"open": "started failed"})
	wantEqual(e, "the number of warnings about CronJobs", len(d.Logged("cannot read CronJobs")), 1)
	if line := e.awaitLog(d, "cannot watch Jobs"); !strings.Contains(line.Err, "bind a Role in namespace "+closed) {
		e.Errorf("the log does not give the fix: %s", line.Err)
	}

	e.must(e.account.Grant(e.ctx, cluster.WatchRole, closed))
	e.awaitLog(d, "watching Jobs again")
	e.settle(d, closed)
}
