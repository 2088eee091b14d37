package historydb

import (
	"maps"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Run says how one run of a CronJob went.
type Run struct {
	Namespace, Series, Name, UID string
	// Origin stands for the tool that made the Job, which decides its labels and annotations. It is below Origins.
	Origin int
	// Build is the tag of its image.
	Build                 string
	CreatedAt, FinishedAt time.Time
	HasFailed             bool
}

// Origins is the number of tools that make Jobs.
const Origins = 4

// metadata is what kubectl, Helm, Airflow or a CI system gives a Job, beside the labels app and team.
func (r Run) metadata() (labels, annotations map[string]string) {
	labels, image := map[string]string{"app": r.Series, "team": r.Namespace}, "registry.example.com/"+r.Namespace+"/"+r.Series+":"+r.Build
	switch r.Origin {
	case 1:
		maps.Copy(labels, map[string]string{
			"app.kubernetes.io/name": r.Series, "app.kubernetes.io/version": r.Build, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": r.Series + "-1.4." + r.Build,
		})
		annotations = map[string]string{"meta.helm.sh/release-name": r.Series, "example.com/image": image}
	case 2:
		maps.Copy(labels, map[string]string{"dag_id": r.Series, "task_id": "load", "run_id": "scheduled-" + r.UID, "try_number": "1"})
		annotations = map[string]string{"example.com/log": "https://airflow.example.com/dags/" + r.Series + "/runs/" + r.UID}
	case 3:
		maps.Copy(labels, map[string]string{"pipeline": r.Name, "branch": "main"})
		annotations = map[string]string{"example.com/pipeline": "https://ci.example.com/" + r.Namespace + "/" + r.Name, "example.com/image": image}
	}
	return labels, annotations
}

// Events are its start, its verdict and its deletion, of the size that the daemon gives them.
func (r Run) Events() []event.Event {
	labels, annotations := r.metadata()
	if r.Origin == 0 { // Kubernetes gives a Job without labels those of its Pods
		maps.Copy(labels, map[string]string{
			"job-name": r.Name, "controller-uid": r.UID, "batch.kubernetes.io/job-name": r.Name, "batch.kubernetes.io/controller-uid": r.UID,
		})
	}
	owner := &event.Owner{APIVersion: "batch/v1", Kind: "CronJob", Name: r.Series, UID: "0d6f3c52-9a1e-4b7c-8f20-5e4d3c2b1a09"}
	data := event.Data{
		Cluster: Cluster, Summary: "Job " + r.Namespace + "/" + r.Name + " started",
		Job: &event.Job{
			Namespace: r.Namespace, Name: r.Name, UID: r.UID, Owner: owner, Outcome: event.OutcomeUnfinished,
			CreatedAt: r.CreatedAt, StartedAt: r.CreatedAt, Completions: new(int32(1)), Labels: labels, Annotations: annotations,
		},
		CronJob: &event.CronJob{Namespace: r.Namespace, Name: r.Series, UID: owner.UID, Schedule: "0 */6 * * *", ScheduledAt: r.CreatedAt},
		Series:  &event.Series{Kind: event.SeriesCronJob, Name: r.Series},
	}
	started, verdict := event.New(r.UID+"_started", event.JobStarted, r.CreatedAt, data), event.JobSucceeded
	data.Job, data.Series = new(*data.Job), new(*data.Series)
	data.Job.Outcome, data.Job.FinishedAt, data.Job.DurationSeconds = event.OutcomeSucceeded, r.FinishedAt, new(int64(r.FinishedAt.Sub(r.CreatedAt).Seconds()))
	data.Summary, data.Reason, data.Message = "Job "+r.Namespace+"/"+r.Name+" succeeded", "CompletionsReached", "Reached expected number of succeeded pods"
	if r.HasFailed {
		verdict, data.Job.Outcome, data.Series.ConsecutiveFailures = event.JobFailed, event.OutcomeFailed, 1
		data.Summary = "Job " + r.Namespace + "/" + r.Name + " failed: container main ran out of memory (limit 512Mi)"
		data.Reason, data.Message = "BackoffLimitExceeded", "Job has reached the specified backoff limit"
		data.Cause = &event.Cause{
			Reason: "OOMKilled", Pod: r.Name + "-x7k2p", Container: "main", Node: "node-3", ExitCode: new(int32(137)),
			Signal: "SIGKILL", MemoryLimit: "512Mi", Hint: "Raise the memory limit of container main.",
		}
	}
	ended := event.New(r.UID+"_verdict", verdict, r.FinishedAt, data)
	data.Summary, data.Reason, data.Message, data.Cause = "Job "+r.Namespace+"/"+r.Name+" was deleted", "", "", nil
	return []event.Event{started, ended, event.New(r.UID+"_deleted", event.JobDeleted, r.FinishedAt, data)}
}
