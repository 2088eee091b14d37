package event

import (
	"cmp"
	"strings"
)

// The type of Kubernetes' own Jobs.
const (
	JobAPIVersion = "batch/v1"
	JobKind       = "Job"
)

// IsWorkload reports whether it is of another kind than Kubernetes' Job. It takes nil.
func (j *Job) IsWorkload() bool {
	return j != nil && j.APIVersion != "" && j.APIVersion != JobAPIVersion
}

// Noun is its kind.
func (j *Job) Noun() string { return cmp.Or(j.Kind, JobKind) }

// Ref is how kubectl names it, such as "job/export" or "workflow.argoproj.io/export".
func (j *Job) Ref() string { return ref(j.APIVersion, j.Noun(), j.Name) }

// Noun is its kind.
func (c *CronJob) Noun() string { return cmp.Or(c.Kind, string(SeriesCronJob)) }

// Ref is how kubectl names it.
func (c *CronJob) Ref() string { return ref(c.APIVersion, c.Noun(), c.Name) }

// Noun is the kind of the Job, or else of the CronJob, that an event is about.
func (d Data) Noun() string {
	if d.Job != nil {
		return d.Job.Noun()
	}
	return cmp.Or(d.CronJob, &CronJob{}).Noun()
}

func ref(apiVersion, kind, name string) string {
	if group, _, _ := strings.Cut(apiVersion, "/"); group != "" && apiVersion != JobAPIVersion {
		kind += "." + group
	}
	return strings.ToLower(kind) + "/" + name
}
