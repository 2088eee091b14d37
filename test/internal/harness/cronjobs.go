package harness

import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PatchCronJob applies a merge patch to a CronJob, or to the subresource that is named.
func (e *Env) PatchCronJob(cronJob *batchv1.CronJob, patch string, subresource ...string) {
	e.Helper()
	_, err := e.Cluster.BatchV1().CronJobs(cronJob.Namespace).Patch(e.Context(), cronJob.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	e.Must(err)
}
