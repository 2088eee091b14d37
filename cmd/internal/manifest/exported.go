package manifest

import (
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serverMetadata belongs to the Job that was exported. An owner that is gone, or in another cluster, would get the new Job deleted at once.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	"selfLink", "managedFields", "ownerReferences", "finalizers",
}

var serverAnnotations = []string{corev1.LastAppliedConfigAnnotation, batchv1.CronJobScheduledTimestampAnnotation}

// The API server labels a Job and its Pods with its UID and name, and selects by the UID.
var (
	uidLabels  = []string{batchv1.ControllerUidLabel, "controller-uid"}
	nameLabels = []string{batchv1.JobNameLabel, "job-name"}
)

// withoutServerFields makes a Job from `kubectl get -o yaml` fit to be created again. It returns any other unchanged.
// The Job is unstructured so that fields newer than this release are kept.
func withoutServerFields(raw json.RawMessage) (json.RawMessage, error) {
	var job unstructured.Unstructured
	if err := job.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	isGenerated := hasGeneratedSelector(job)
	hasServerIdentity := job.GetUID() != "" || job.GetResourceVersion() != ""
	if !isGenerated && !hasServerIdentity {
		return raw, nil
	}
	remove := func(path ...string) { unstructured.RemoveNestedField(job.Object, path...) }
	remove("status")
	for _, field := range serverMetadata {
		remove("metadata", field)
	}
	for _, annotation := range serverAnnotations {
		remove("metadata", "annotations", annotation)
	}
	if isGenerated {
		for _, label := range slices.Concat(uidLabels, nameLabels) {
			remove("metadata", "labels", label)
			remove("spec", "template", "metadata", "labels", label)
		}
		remove("spec", "selector")
	}
	return job.MarshalJSON()
}

// hasGeneratedSelector looks at the Pods' labels, which are still there if someone has tidied the rest of an export.
func hasGeneratedSelector(job unstructured.Unstructured) bool {
	isManual, _, _ := unstructured.NestedBool(job.Object, "spec", "manualSelector")
	for _, label := range uidLabels {
		_, found, _ := unstructured.NestedString(job.Object, "spec", "template", "metadata", "labels", label)
		if found && !isManual {
			return true
		}
	}
	return false
}
