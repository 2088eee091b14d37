package workloads

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/watcher/event"
)

// startJobSetController also has its webhook fill in a JobSet's defaults, as in a real install.
func startJobSetController(t *testing.T) {
	e := newEnv(harness.NewOn(t, harness.SharedCluster(t)))
	e.install("jobset", "trainer")
	program, err := binaries.JobSetController(e.Context(), func(step string) { fmt.Println(step) })
	e.Must(err)
	port := child.FreePort()
	config := e.WriteFile(fmt.Sprintf(`
apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}`, port, e.Cluster.Dir))
	controller := e.Spawn([]string{"KUBECONFIG=" + e.Cluster.AdminKubeconfig()}, program,
		"--config", config, "--leader-elect=false", "--metrics-bind-address", "0", "--health-probe-bind-address", "0")
	e.AwaitOutput(controller, "Serving webhook server")

	hooks := e.Cluster.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err = hooks.Create(e.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "jobset"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mjobset.kb.io", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://" + child.Address(port) + "/mutate-jobset-x-k8s-io-v1alpha2-jobset"), CABundle: e.Cluster.Config.CAData},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"jobset.x-k8s.io"}, APIVersions: []string{"*"}, Resources: []string{"jobsets"}},
			}},
		}},
	}, metav1.CreateOptions{})
	e.Must(err)
	e.Until("the webhook", func() error {
		probe := e.create(jobSet("probe", "", "suspend: true", "0"))
		return cmp.Or(probe.Delete(e.Context()), await.That(probe.Text("spec", "successPolicy", "operator") != "", "it is not called"))
	})
}

// jobSet has one Job for each word, which says how its Pod ends. They are named NAME-a-0, NAME-b-0 and so on.
func jobSet(name, metadata, spec string, words ...string) string {
	var children []string
	for i, word := range words {
		children = append(children, fmt.Sprintf(`{name: %c, template: {spec: {backoffLimit: 0, template: %s}}}`, 'a'+i, podTemplate(word)))
	}
	return fmt.Sprintf("{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: %s, %s}, spec: {replicatedJobs: [%s], %s}}",
		name, metadata, strings.Join(children, ", "), spec)
}

func podTemplate(word string) string {
	return fmt.Sprintf(`{metadata: {annotations: {%s: %q}}, spec: {restartPolicy: Never, containers: [{name: main, image: never-pulled}]}}`, cluster.ExitCodes, word)
}

func TestWithTheRealJobSetController(t *testing.T) {
	t.Parallel()
	startJobSetController(t)
	for name, test := range map[string]func(*testing.T){
		"a failure pages once, with the cause of its Job":   failedJobSetPagesOnce,
		"one Job's success ends no alert":                   childSuccessEndsNoAlert,
		"a restart is no alarm":                             jobSetRestartIsNoAlarm,
		"a Job that cannot start makes the JobSet stuck":    stuckChildMakesItsParentStuck,
		"a TrainJob speaks for its JobSet":                  trainJobSpeaksForItsJobSet,
		"without the preset, its Jobs still page":           unwatchedJobSetStillPages,
		"submit gives the verdict and cause with no daemon": submitJobSet,
	} {
		t.Run(name, test)
	}
}

func failedJobSetPagesOnce(t *testing.T) {
	e := withPresets(t, "jobset")
	d := e.Start()
	e.create(jobSet("train", "", "", "0", "out-of-memory"))

	failed := e.want("JobSet", "train", "started failed")
	e.wantSummary(failed, "JobSet "+e.Namespace+"/train failed", "main", "memory")
	harness.WantEqual(e.Env, "the cause", failed.Data.Cause.Reason, "OOMKilled")
	ofChild := e.want("Job", "train-b-0", "started failed").Data
	harness.WantEqual(e.Env, "the child's series", ofChild.Series.Name, "train")
	harness.WantEqual(e.Env, "the child's severity", ofChild.Severity, event.SeverityInfo)
	e.wantPages(d, "trigger train")
}

func childSuccessEndsNoAlert(t *testing.T) {
	e := withPresets(t, "jobset")
	d := e.Start()
	const series = "annotations: {jobherald/series: nightly}"
	e.create(jobSet("first", series, "", "3"))
	e.want("JobSet", "first", "started failed")

	e.create(jobSet("second", series, "", "0", cluster.Runs))
	e.want("Job", "second-a-0", "started succeeded")
	e.wantPages(d, "trigger nightly")

	e.EndPod(e.Get(jobs.Real(e.Namespace, "second-b-0", "")), 0)
	e.want("JobSet", "second", "started succeeded")
	e.wantPages(d, "trigger nightly", "resolve nightly")
}

func jobSetRestartIsNoAlarm(t *testing.T) {
	e := withPresets(t, "jobset")
	d := e.Start()
	e.create(jobSet("train", "", "failurePolicy: {maxRestarts: 1}", cluster.Runs))
	e.want("Job", "train-a-0", "started")
	worker := jobs.Real(e.Namespace, "train-a-0", "")

	e.EndPod(e.Get(worker), 1)
	e.want("Job", "train-a-0", "started failed deleted started")
	e.EndPod(e.Get(worker), 0)
	e.want("JobSet", "train", "started succeeded")
	e.wantPages(d)
}

func stuckChildMakesItsParentStuck(t *testing.T) {
	e := withPresets(t, "jobset")
	d := e.Start()
	e.create(jobSet("train", "annotations: {jobherald/stuck-after: 1s}", "", cluster.Runs, "misspelt-image"))

	e.wantSummary(e.want("JobSet", "train", "started stuck"), "image")
	e.wantPages(d, "trigger train")
}

// Kubeflow's controller does not run. The JobSet's does, and the test copies its verdict as Kubeflow's would.
func trainJobSpeaksForItsJobSet(t *testing.T) {
	e := withPresets(t, "trainer")
	d := e.Start()
	owner := e.create(`{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: tune}, spec: {runtimeRef: {name: torch}}}`)
	e.create(jobSet("tune", ownedBy(owner, true), "", "0", "7"))
	harness.WantEqual(e.Env, "that the JobSet is a child", e.want("JobSet", "tune", "started failed").Data.Job.Child, true)
	e.wantPages(d)

	e.set(owner, `{conditions: [{type: Failed, status: "True", reason: FailedJobs, message: "jobset failed due to one or more job failures", lastTransitionTime: $NOW}]}`)
	e.wantSummary(e.want("TrainJob", "tune", "started failed"), "TrainJob", "main", "7")
	e.wantPages(d, "trigger tune")
}

func ownedBy(owner *workloads.Object, isController bool) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q, controller: %t}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), isController)
}

func unwatchedJobSetStillPages(t *testing.T) {
	e := newEnv(harness.New(t))
	d := e.Start()
	e.create(jobSet("train", "", "", "3"))
	e.want("Job", "train-a-0", "started failed")
	e.wantPages(d, "trigger train")
}

func submitJobSet(t *testing.T) {
	e := harness.New(t)
	e.WantResult(e.Exec(e.AsAdmin("submit", "-f", e.WriteFile(jobSet("good", "", "", "0", "0")))...), 0, "JobSet", "succeeded")
	e.WantResult(e.Exec(e.AsAdmin("submit", "-f", e.WriteFile(jobSet("bad", "", "", "out-of-memory")))...), 1, "JobSet", "memory")
	e.WantResult(e.Exec(e.AsAdmin("wait", "jobset/good")...), 0, "succeeded")
}
