package workloads

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/workloads"
)

// ownKind is a team's kind, in a group that no other test has.
type ownKind struct {
	env
	apiVersion string
}

func withOwnKind(t *testing.T, failed string) ownKind {
	e := newEnv(harness.New(t))
	k := ownKind{e, e.Namespace + ".example.com/v1"}
	e.watch(fmt.Sprintf(`[{apiVersion: %s, kind: Export, succeeded: 'self.status.phase == "Done"', failed: '%s', message: self.status.why}]`, k.apiVersion, failed))
	return k
}

func (k ownKind) installCRD() {
	k.Must(workloads.Install(k.Context(), k.Cluster, workloads.CRD(k.apiVersion, "Export")))
}

func (k ownKind) crd() *workloads.Object {
	crd, err := workloads.Named(k.Cluster, "", "apiextensions.k8s.io/v1", "CustomResourceDefinition", "exports."+k.Namespace+".example.com")
	k.Must(err)
	return crd
}

func (k ownKind) export(name string, statuses ...string) *workloads.Object {
	k.Helper()
	return k.create(fmt.Sprintf("{apiVersion: %s, kind: Export, metadata: {name: %s}}", k.apiVersion, name), statuses...)
}

func TestACRDThatIsAbsentComesAndGoes(t *testing.T) {
	k := withOwnKind(t, `self.status.phase == "Broken"`)
	d := k.Start()
	const absent = "example.com is not installed"
	k.awaitStatus(absent, true)
	k.AwaitDelivered(d, k.Namespace)
	k.WantResult(k.ExecAsAdmin("status", "--check"), 0)

	// It fails before the daemon can know of its kind.
	k.installCRD()
	k.export("first", "{phase: Broken, why: the disk is full}")
	k.wantSummary(k.want("Export", "first", "started failed"), "Export", "the disk is full")
	k.awaitStatus(absent, false)

	k.export("second", "{phase: Running}")
	k.want("Export", "second", "started")
	k.Must(k.crd().Delete(k.Context()))
	k.want("Export", "second", "started aborted deleted")
	k.awaitStatus(absent, true)
	k.AwaitDelivered(d, k.Namespace)

	k.installCRD()
	k.export("third", "{phase: Done}")
	k.want("Export", "third", "started succeeded")
}

func TestACRDThatIsUpgraded(t *testing.T) {
	k := withOwnKind(t, `self.status.phase == "Broken"`)
	k.installCRD()
	d := k.Start()
	running := k.export("running", "{phase: Running}")
	k.want("Export", "running", "started")
	serve := func(servesFirst bool) {
		const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
		k.Must(k.crd().Patch(k.Context(), fmt.Sprintf("spec: {versions: [{name: v1, served: %t, storage: false, %s}, {name: v2, served: true, storage: true, %[2]s}]}", servesFirst, schema)))
	}

	serve(false)
	k.awaitStatus("the cluster has v2 in place of v1", true)
	k.AwaitDelivered(d, k.Namespace)

	serve(true)
	k.Until("v1", func() error { return running.SetStatus(k.Context(), "{phase: Done}") })
	k.want("Export", "running", "started succeeded")
	k.awaitStatus("in place of v1", false)
}

func TestAnExpressionThatFailsIsShownAndIsNoVerdict(t *testing.T) {
	k := withOwnKind(t, `self.status.errors > 0`)
	k.installCRD()
	d := k.Start()
	odd := k.export("odd", "{phase: Done, errors: many}")
	k.awaitStatus(k.Namespace+`/odd: "failed": `, true)
	k.WantResult(k.Exec(k.AsAdmin("check", "--config", k.WriteConfig(), "--job", "export/odd")...), 1, `"failed": `)
	k.want("Export", "odd", "started")
	k.wantPages(d)

	k.set(odd, "{errors: 0}")
	k.want("Export", "odd", "started succeeded")
	k.awaitStatus("/odd", false)
	k.WantResult(k.Exec(k.AsAdmin("check", "--config", k.WriteConfig(), "--job", "export/odd")...), 0, "Export", "succeeded")
	k.export("unfinished", "{phaze: Done}")
	k.WantResult(k.Exec(k.AsAdmin("check", "--config", k.WriteConfig(), "--job", "export/unfinished")...), 0, "has not ended")
	k.WantResult(k.Exec(k.AsAdmin("check", "--config", k.WriteConfig(), "--job", "export/typo")...), 4, "export "+k.Namespace+"/typo: not found")
}

func TestAKindWithAPresetThatIsNotWatchedGetsOneLineAndNoRequest(t *testing.T) {
	e := newEnv(harness.New(t))
	e.install("argo")
	proxy := e.ThroughProxy(nil)
	d := e.Start()
	const line = "Workflow.argoproj.io is installed, and gives no verdicts unless watch.workloads lists argo"
	e.AwaitLog(d, line)
	e.create(workloads.Workflow("etl", ""), workloads.ArgoRunning, workloads.ArgoFailed)
	e.Expect(d, harness.EventsByJob{})
	harness.WantEqual(e.Env, "the number of lines", len(d.Logged(line)), 1)
	harness.WantEqual(e.Env, "the number of requests for Workflows", len(proxy.Matching(func(request string) bool { return strings.HasSuffix(request, "workflows") })), 0)
	e.WantResult(e.Exec(e.AsAdmin("audit")...), 1, line) // for the Job that Expect has left

	e.watch("[argo]")
	if got := e.Exec(e.AsAdmin("audit", "--config", e.WriteConfig())...); strings.Contains(got.Stdout+got.Stderr, line) {
		t.Errorf("audit says that of a kind which is watched:\n%s", got.Stdout)
	}
}

func TestAKindThatMayNotBeReadStopsNothingElse(t *testing.T) {
	e := newEnv(harness.New(t))
	e.install("argo")
	e.AddWatchSettings("workloads: [argo]")
	d := e.Start()
	e.awaitStatus("workflows.argoproj.io", true)
	e.AwaitDelivered(d, e.Namespace)
	early := e.create(workloads.Workflow("early", "annotations: {jobherald/stuck-after: 1s}"), workloads.ArgoRunning)
	e.Must(early.RunPod(e.Context(), e.Cluster, "early-load-1", workloads.ArgoLabels(early), "misspelt-image"))

	e.Must(e.Account.Grant(e.Context(), cluster.WatchRoleWith("[argo]"), e.Namespace))
	e.awaitStatus("workflows.argoproj.io", false)
	e.create(workloads.Workflow("etl", ""), workloads.ArgoRunning, workloads.ArgoFailed)
	e.want("Workflow", "etl", "started failed")
	e.want("Workflow", "early", "stuck")
}

func TestWaitAndSubmitNeedNoDaemon(t *testing.T) {
	e := newEnv(harness.New(t))
	e.install("argo")
	submit := e.LaunchUntil("etl", "submit", "-f", e.WriteFile(workloads.Workflow("etl", "")))
	workflow, err := workloads.Named(e.Cluster, e.Namespace, workloads.ArgoVersion, "Workflow", "etl")
	e.Must(err)
	e.set(workflow, workloads.ArgoRunning)
	e.Must(workflow.RunPod(e.Context(), e.Cluster, "etl-load-1", workloads.ArgoLabels(workflow), "out-of-memory"))
	e.set(workflow, workloads.ArgoFailed)
	e.WantResult(e.AwaitExit(submit), 1, "Workflow", "memory")

	e.set(workflow, workloads.ArgoRunning)
	wait := e.LaunchUntil("etl", "wait", "workflow/etl")
	e.set(workflow, workloads.ArgoSucceeded)
	e.WantResult(e.AwaitExit(wait), 0, "succeeded")
	e.WantResult(e.Exec(e.AsAdmin("wait", "export/etl")...), 2, "Workflow")
}
