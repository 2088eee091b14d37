package cluster

import (
	"context"
	"errors"
	"net/http"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
)

// hiddenLabel marks the Jobs that a Job controller without managedBy is not shown.
const hiddenLabel = "test.jobherald/foreign"

// HasManagedBy reports whether this version of Kubernetes keeps a Job's spec.managedBy by default.
func HasManagedBy() bool { return !binaries.KubernetesBefore("1.32") }

// Disown makes the Job controller of [Start] leave the Job alone.
func Disown(job *batchv1.Job) {
	if HasManagedBy() {
		job.Spec.ManagedBy = new("example.com/test")
	} else {
		metav1.SetMetaDataLabel(&job.ObjectMeta, hiddenLabel, "true")
	}
}

// startControllers starts those that act on Jobs. Without managedBy, the Job controller gets a process of its own, behind a proxy
// that hides disowned Jobs. The other controllers must still see those Jobs, and in one process all would share a cache.
func (c *Cluster) startControllers(context.Context) error {
	const others = "cronjob,ttl-after-finished,garbagecollector,namespace,resourcequota"
	if HasManagedBy() {
		return c.startManager(c.AdminKubeconfig(), "--controllers", "job,"+others)
	}
	config, stop, err := StartProxy(c.Config, hideDisownedJobs)
	if err != nil {
		return err
	}
	c.stopJobProxy = stop
	kubeconfig := c.file("job-controller.kubeconfig")
	return errors.Join(
		WriteKubeconfig(kubeconfig, config, ""),
		c.startManager(kubeconfig, "--controllers", "job"),
		c.startManager(c.AdminKubeconfig(), "--controllers", others),
	)
}

func hideDisownedJobs(forward http.Handler, w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/apis/batch/v1/jobs" {
		query := r.URL.Query()
		query.Set("labelSelector", "!"+hiddenLabel)
		r.URL.RawQuery = query.Encode()
	}
	forward.ServeHTTP(w, r)
}
