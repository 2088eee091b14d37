package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Unhonoured lists the routing annotations of a Job that no sink follows. It is nil if the sinks are not known.
type Unhonoured func(*event.Job, event.Hints) []event.Routing

// annotated is one of the places in an object where jobherald looks for its annotations.
type annotated struct {
	annotations map[string]string
	// patch is a format that puts metadata in that place. It is empty if the place cannot be changed.
	patch string
}

// checkJobAnnotations finds those that have no effect. A CronJob answers for its runs, once they have finished.
func (u Unhonoured) checkJobAnnotations(job *batchv1.Job) []Finding {
	found := u.invalidAnnotations(job, "job", job.Labels, &job.Spec.Template.Spec, annotated{job.Annotations, "%s"}, annotated{job.Spec.Template.Annotations, ""})
	if len(found) > 0 && isRun(job) && workload.FromJob(job, nil).Ending != nil {
		return nil
	}
	return found
}

// checkCronJobAnnotations finds those that have no effect, on the CronJob or on the runs that it will make.
func (u Unhonoured) checkCronJobAnnotations(cronJob *batchv1.CronJob) []Finding {
	template := &cronJob.Spec.JobTemplate
	labelsOfRuns := labels.Merge(cronJob.Labels, template.Labels)
	return u.invalidAnnotations(cronJob, "cronjob", labelsOfRuns, &template.Spec.Template.Spec,
		annotated{cronJob.Annotations, "%s"},
		annotated{template.Annotations, `{"spec":{"jobTemplate":%s}}`},
		annotated{template.Spec.Template.Annotations, `{"spec":{"jobTemplate":{"spec":{"template":%s}}}}`})
}

func (u Unhonoured) invalidAnnotations(object metav1.Object, resource string, jobLabels map[string]string, pod *corev1.PodSpec, places ...annotated) (found []Finding) {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	for _, place := range places {
		for _, key := range slices.Sorted(maps.Keys(place.annotations)) {
			for _, problem := range u.checkAnnotation(key, place.annotations[key], &event.Job{Namespace: object.GetNamespace(), Labels: jobLabels}, pod) {
				finding := about(object, resource, InvalidAnnotation, problem)
				finding.Reason = key
				if place.patch == "" {
					finding.Hint = "It is on the Job's Pod template, which cannot be changed. Correct it in the manifest."
					found = append(found, finding.fixedBy("describe"))
					continue
				}
				finding.Hint = "The fix removes it. To get its effect, correct it instead."
				found = append(found, finding.fixedByPatch(fmt.Sprintf(place.patch, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, key))))
			}
		}
	}
	return found
}

func (u Unhonoured) checkAnnotation(key, value string, job *event.Job, pod *corev1.PodSpec) (problems []string) {
	if !strings.HasPrefix(key, annotations.Prefix) {
		return nil
	}
	var containers []string
	for i := range pod.Containers {
		containers = append(containers, pod.Containers[i].Name)
	}
	alone := annotations.Merge(annotations.Read(map[string]string{key: value}), nil)
	for _, bad := range alone.Check(containers, &config.Watch{ProgressFromLogs: true}) { // an audit may not know the daemon's config
		problems = append(problems, fmt.Sprintf("%q: %s", bad.Value, bad.Problem))
	}
	if u != nil {
		for _, routing := range u(job, alone.Hints()) {
			problems = append(problems, routing.WhyUnhonoured())
		}
	}
	return problems
}
