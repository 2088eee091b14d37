package workloads

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/watcher/event"
)

const sparkSpec = `{type: Scala, sparkVersion: "4.0.0", mainApplicationFile: "local:///app.jar", driver: {}, executor: {}}`

func sparkApplication(name, metadata string) string {
	return fmt.Sprintf("{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: %s, %s}, spec: %s}", name, metadata, sparkSpec)
}

func sparkSubmitted(id string) string {
	return `{applicationState: {state: SUBMITTED, errorMessage: null}, driverInfo: {podName: etl-driver}, submissionID: ` + id + `, lastSubmissionAttemptTime: $NOW, terminationTime: null}`
}

func sparkIn(state string) string { return "{applicationState: {state: " + state + "}}" }

const (
	sparkFailing    = `{applicationState: {state: FAILING, errorMessage: "driver container failed with ExitCode: 101"}, terminationTime: $NOW}`
	sparkSucceeding = `{applicationState: {state: SUCCEEDING}, terminationTime: $NOW}`
)

func TestSpark(t *testing.T) {
	e := withPresets(t, "spark")
	d := e.Start()
	app := e.create(sparkApplication("etl", ""),
		`{applicationState: {state: SUBMISSION_FAILED, errorMessage: busy}, driverInfo: {}, lastSubmissionAttemptTime: $NOW}`,
		sparkSubmitted("s1"), sparkIn("RUNNING"), sparkFailing, sparkIn("PENDING_RERUN"), sparkSubmitted("s2"), sparkIn("RUNNING"))
	podOf := func(role string) map[string]string {
		return map[string]string{"sparkoperator.k8s.io/app-name": "etl", "spark-role": role}
	}
	e.Must(app.RunPod(e.Context(), e.Cluster, "etl-driver", podOf("driver"), "101"))
	e.Must(app.RunPod(e.Context(), e.Cluster, "etl-exec-1", podOf("executor"), "out-of-memory"))
	e.set(app, sparkFailing, sparkIn("FAILED"))
	first := e.want("SparkApplication", "etl", "started failed")
	harness.WantEqual(e.Env, "the Pod of the cause", first.Data.Cause.Pod, "etl-driver")

	// An edit of the spec runs it again.
	e.Must(app.Patch(e.Context(), "spec: {arguments: [mended]}"))
	e.set(app, sparkIn("INVALIDATING"), sparkIn("PENDING_RERUN"), sparkSubmitted("s3"), sparkIn("RUNNING"))
	e.Must(app.RunPod(e.Context(), e.Cluster, "etl-exec-2", podOf("executor"), "out-of-memory"))
	e.set(app, sparkSucceeding, sparkIn("COMPLETED"))
	second := e.want("SparkApplication", "etl", "started failed started succeeded")
	harness.WantEqual(e.Env, "the second run's UID", second.Data.Job.UID, first.Data.Job.UID)
	harness.WantEqual(e.Env, "the second run's severity", second.Data.Severity, event.SeverityInfo)
	e.wantPages(d, "trigger etl", "resolve etl")
}

func tektonIs(status, reason, message string) string {
	times := "completionTime: $NOW"
	if status == "Unknown" {
		times = "startTime: $NOW"
	}
	return fmt.Sprintf("{%s, conditions: [{type: Succeeded, status: %q, reason: %s, message: %q, lastTransitionTime: $NOW}]}", times, status, reason, message)
}

func TestTekton(t *testing.T) {
	e := withPresets(t, "tekton")
	d := e.Start()
	pipelineRun := func(name string) *workloads.Object {
		return e.create("{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: "+name+"}, spec: {pipelineRef: {name: build}}}", tektonIs("Unknown", "Running", ""))
	}
	cancelled := pipelineRun("cancelled")
	e.set(cancelled, tektonIs("False", "Cancelled", "PipelineRun was cancelled"))
	e.want("PipelineRun", "cancelled", "started aborted")

	run := pipelineRun("build")
	task := e.create("{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: build-test, "+ownedBy(run, true)+"}, spec: {taskRef: {name: test}}}",
		strings.Replace(tektonIs("Unknown", "Running", ""), "{", "{podName: build-test-pod, ", 1))
	e.Must(task.RunPod(e.Context(), e.Cluster, "build-test-pod", map[string]string{"tekton.dev/taskRun": "build-test"}, "2"))
	e.set(task, tektonIs("False", "Failed", `"step-test" exited with code 2`))
	e.set(run, tektonIs("False", "Failed", "Tasks Completed: 1 (Failed: 1, Cancelled 0), Skipped: 0"))

	harness.WantEqual(e.Env, "the Pod of the cause", e.want("PipelineRun", "build", "started failed").Data.Cause.Pod, "build-test-pod")
	harness.WantEqual(e.Env, "that the TaskRun is a child", e.want("TaskRun", "build-test", "started failed").Data.Job.Child, true)
	e.wantPages(d, "trigger build")
}

func backup(name, status string) string {
	return fmt.Sprintf("{apiVersion: velero.io/v1, kind: Backup, metadata: {name: %s, labels: {velero.io/schedule-name: daily}}, spec: {}, status: %s}", name, status)
}

func TestVelero(t *testing.T) {
	e := withPresets(t, "velero")
	d := e.Start()
	const inProgress = "{phase: InProgress, startTimestamp: $NOW}"
	// The sync from a bucket creates a Backup with its old status.
	e.create(backup("synced", `{phase: Failed, startTimestamp: "2020-01-01T01:00:00Z", completionTimestamp: "2020-01-01T01:05:00Z"}`))
	partial := e.create(backup("partial", "{}"), inProgress, "{phase: WaitingForPluginOperationsPartiallyFailed, errors: 2}", "{phase: FinalizingPartiallyFailed}")
	e.want("Backup", "partial", "started")
	e.set(partial, "{phase: PartiallyFailed, completionTimestamp: $NOW}")
	failed := e.want("Backup", "partial", "started failed")
	e.wantSummary(failed, "2 errors")
	harness.WantEqual(e.Env, "the series", failed.Data.Series.Name+" "+string(failed.Data.Series.Kind), "daily Schedule")

	e.set(partial, "{phase: Deleting}")
	e.Must(partial.Delete(e.Context()))
	harness.WantEqual(e.Env, "the outcome at the deletion", e.want("Backup", "partial", "started failed deleted").Data.Job.Outcome, event.OutcomeFailed)
	e.create(backup("good", "{}"), inProgress, "{phase: Finalizing}", "{phase: Completed, completionTimestamp: $NOW}")
	e.want("Backup", "good", "started succeeded")
	e.wantPages(d, "trigger daily", "resolve daily")
	harness.WantEqual(e.Env, "the number of events of the synced Backup", len(e.eventsOf("Backup", "synced")), 0)
	e.WantResult(e.Exec(e.AsAdmin("wait", "backup/synced")...), 1, "Backup", "failed")
}

func TestAnArgoRetryIsARunOfItsOwnAlsoThroughAFailover(t *testing.T) {
	e := withPresets(t, "argo")
	d := e.Start()
	workflow := e.create(workloads.Workflow("etl", ""), workloads.ArgoRunning)
	e.Must(workflow.RunPod(e.Context(), e.Cluster, "etl-load-1", workloads.ArgoLabels(workflow), "out-of-memory"))
	e.set(workflow, workloads.ArgoFailed)
	e.wantSummary(e.want("Workflow", "etl", "started failed"), "Workflow", "main", "memory")
	e.wantPages(d, "trigger etl")

	e.Must(d.Terminate())
	e.set(workflow, workloads.ArgoRunning, workloads.ArgoFailed, workloads.ArgoRunning, workloads.ArgoSucceeded)
	e.Must(workflow.Delete(e.Context()))
	e.Start()
	e.want("Workflow", "etl", "started failed started failed started succeeded deleted")
	e.Until("the alert to end", func() error { return await.That(len(e.pager.Open()) == 0, "it is open") })
}

// Each is due every minute. One that is paused, or that has a condition, misses nothing.
func TestSchedulesThatStartNothingAreMissed(t *testing.T) {
	e := withPresets(t, "argo", "spark", "velero")
	e.AddWatchSettings("missedAfter: 1s")
	e.Start()
	const metadata = "metadata: {name: %s}"
	for name, manifest := range map[string]string{
		"flows":   `{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, %s, spec: {schedules: ["0 0 1 1 *", "* * * * *"], timezone: Europe/Berlin}}`,
		"unless":  `{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, %s, spec: {schedules: ["* * * * *"], when: "false"}}`,
		"sparks":  `{apiVersion: sparkoperator.k8s.io/v1beta2, kind: ScheduledSparkApplication, %s, spec: {schedule: "* * * * *", template: ` + sparkSpec + `}}`,
		"backups": `{apiVersion: velero.io/v1, kind: Schedule, %s, spec: {schedule: "* * * * *", template: {}}}`,
		"paused":  `{apiVersion: velero.io/v1, kind: Schedule, %s, spec: {schedule: "* * * * *", paused: true, template: {}}}`,
	} {
		e.create(fmt.Sprintf(manifest, fmt.Sprintf(metadata, name)))
	}
	e.AwaitEvents(e.Hook, harness.EventsByJob{"flows": "missed", "sparks": "missed", "backups": "missed"})
	e.WantEvents(e.Hook.Events(), harness.EventsByJob{"flows": "missed", "sparks": "missed", "backups": "missed"})
}
