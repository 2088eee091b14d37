package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

const answer = "{\"rows\": 42, \"token\": \"<abc>\"}\n"

var asksForResult = jobs.Annotated("jobherald/result", "termination-message")

func answers(job *batchv1.Job) { job.Spec.Template.Annotations[cluster.TerminationMessage] = answer }

func TestAResultReachesTheEventAndTheCallbackEvenFromWhileTheDaemonWasDown(t *testing.T) {
	e := harness.New(t)
	caller := e.NewReceiver()
	e.Sinks = append(e.Sinks, fmt.Sprintf(`{name: callbacks, webhook: {secret: %q, callbacks: [{namespaces: [%s], prefix: "%s/"}]}}`, caller.Secret, e.Namespace, caller.URL))
	callsBack := jobs.Annotated("jobherald/callback", caller.URL+"/1")
	d := e.Start()
	live := e.Create(jobs.Real(e.Namespace, "live", "0", answers, asksForResult, callsBack, jobs.TTLZero))
	plain := e.Create(jobs.Real(e.Namespace, "plain", "0", answers))
	want := harness.EventsByJob{"live": "started succeeded deleted", "plain": "started succeeded"}
	e.Expect(d, want)
	e.AwaitEvents(caller, harness.EventsByJob{"live": want["live"]})
	harness.WantEqual(e, "the callback's result", caller.Events()[1].Data.Result, answer)

	e.Must(d.Terminate())
	missed := e.Create(jobs.Real(e.Namespace, "missed", "0", answers, asksForResult, jobs.TTLZero))
	e.AwaitGone(missed)
	want["missed"] = want["live"]
	e.Expect(e.Start(), want)
	for job, result := range map[*batchv1.Job]string{live: answer, missed: answer, plain: ""} {
		harness.WantEqual(e, "the result of "+job.Name, e.VerdictOf(job).Data.Result, result)
	}
}

func TestSubmitAndWaitPrintTheResult(t *testing.T) {
	e := harness.New(t)
	wantAnswer := func(args ...string) {
		got := e.Exec(e.AsAdmin(append(args, "-o", "json")...)...)
		e.WantResult(got, 0)
		var verdict event.Event
		e.Must(json.Unmarshal([]byte(got.Stdout), &verdict))
		harness.WantEqual(e, fmt.Sprint("the result of ", args), verdict.Data.Result, answer)
	}
	wantAnswer("submit", "-f", e.WriteManifest(jobs.Real(e.Namespace, "brief", "0", answers, asksForResult, jobs.TTLZero)))

	cronJob := e.NewCronJob(e.Namespace, "yearly", batchv1.CronJobSpec{Schedule: "@yearly"})
	_, err := e.Cluster.BatchV1().CronJobs(e.Namespace).Patch(e.Context(), cronJob.Name, types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"jobherald/result": "termination-message"}}}`), metav1.PatchOptions{})
	e.Must(err)
	for _, job := range []*batchv1.Job{
		e.Create(jobs.Real(e.Namespace, "kept", "0", answers, asksForResult)), e.Create(jobs.Real(e.Namespace, "run", "0", answers, jobs.RunOf(cronJob))),
	} {
		e.AwaitJob(job, func(job *batchv1.Job) bool { return job.Status.CompletionTime != nil })
		wantAnswer("wait", job.Name)
	}
	e.WantResult(e.Exec(e.AsAdmin("wait", "kept")...), 0, "  result:  "+answer)
}

func TestCheckAndAuditShowAMisspeltResultAnnotation(t *testing.T) {
	e := harness.New(t)
	e.Create(jobs.Foreign(e.Namespace, "typo", jobs.Annotated("jobherald/result", "true")), jobs.SucceededNow())
	const problem = "jobherald/result must be"
	e.WantResult(e.ExecAsAdmin("check", "--config", e.WriteConfig(), "--job", e.Namespace+"/typo"), 0, problem)
	e.WantResult(e.Exec(e.AsAdmin("audit")...), 1, problem)
}
