package e2e

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWorkThatGoesWithItsNamespacePagesNobody(t *testing.T) {
	e := harness.New(t)
	pager := pagerdutyapi.Start()
	t.Cleanup(pager.Close)
	preview, pods := e.NewNamespace("preview"), e.Cluster.CoreV1().Pods
	e.Sinks = append(e.Sinks, pager.Sink("pager"))
	e.WatchNamespaces(e.Namespace, preview)
	e.AddWatchSettings("missedAfter: 10s")
	podsGoFirst := !binaries.KubernetesBefore("1.33")
	if !podsGoFirst { // then the right from the namespace's own Role may go before them
		e.Allow(e.Account, "get namespaces", "")
	}
	d := e.Start()

	// From 1.33, Kubernetes deletes nothing else while a Pod is left, so this one keeps the CronJob there to miss its run.
	holder := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "holder", Finalizers: []string{"example.com/hold"}}, Spec: jobs.Real("", "", "").Spec.Template.Spec}
	_, err := pods(preview).Create(e.Context(), holder, metav1.CreateOptions{})
	e.Must(err)
	going, staying := e.Create(jobs.Real(preview, "going", cluster.Runs)), e.Create(jobs.Real(e.Namespace, "staying", cluster.Runs))
	e.AwaitPod(going, corev1.PodRunning)
	e.Must(pods(e.Namespace).Delete(e.Context(), e.AwaitPod(staying, corev1.PodRunning).Name, metav1.DeleteOptions{}))
	cronJob := e.NewCronJob(preview, "report", batchv1.CronJobSpec{Schedule: "@every 2s", StartingDeadlineSeconds: new(int64(0))})
	e.Must(e.Cluster.CoreV1().Namespaces().Delete(e.Context(), preview, metav1.DeleteOptions{}))

	e.AwaitEvents(e.Hook, harness.EventsByJob{"going": "started failed", "staying": "started failed"})
	if podsGoFirst {
		harness.WantEqual(e, "the reason for the miss", e.AwaitCronJobEvent(cronJob, event.CronJobMissed).Data.Reason, "NamespaceDeleted")
	} else {
		e.AwaitCronJobEvent(cronJob, event.CronJobDeleted)
	}
	// In no fixed order, the Job may go before its Pod has failed it.
	if podsGoFirst || e.VerdictOf(going).Type != event.JobAborted {
		harness.WantEqual(e, "the cause", e.CauseOf(going).Reason, "NamespaceDeleted")
	}
	harness.WantEqual(e, "the cause where only the Pod was deleted", e.CauseOf(staying).Reason, "Deleted")
	e.AwaitMetric(d, "jobherald_queue_depth", 0)
	harness.WantEqual(e, "the open pages", strings.Join(pager.Open(), " "), "test/"+e.Namespace+"/Job/staying")
}
