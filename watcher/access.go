package watcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// The checks make the real requests, dry where they would write. An access review would be
// a cluster-wide request, which an install that has only Roles promises not to make.

const requestTime = 10 * time.Second

// right is something that the watcher must be allowed to do.
type right struct{ verbs, resource string }

var (
	readJobs     = right{"list,watch", "jobs.batch"}
	readCronJobs = right{"list,watch", "cronjobs.batch"}
	readPods     = right{"list,watch", "pods"}
	readLogs     = right{"get", "pods/log"}
	readEvents   = right{"list,watch", "events"}
	holdLease    = right{"get,create,update", "leases.coordination.k8s.io"}
	readLease    = right{"get", "leases.coordination.k8s.io"}
	askLeader    = right{"patch", "leases.coordination.k8s.io"}
	keepState    = right{"get,list,create,update,delete", "secrets"}
	readState    = right{"get", "secrets"}

	// An audit watches nothing.
	listJobs     = right{"list", "jobs.batch"}
	listCronJobs = right{"list", "cronjobs.batch"}
	listPods     = right{"list", "pods"}
	listEvents   = right{"list", "events"}
	listQuotas   = right{"list", "resourcequotas"}
)

// explain adds to an error from the cluster what to do about it.
func (r right) explain(err error, namespace string) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil, isUnusable(err):
		return err
	case apierrors.IsForbidden(err) && namespace == "":
		return fmt.Errorf("%w; bind a ClusterRole that allows %s on %s, or name the namespaces to watch (watch.namespaces or -n)",
			err, r.verbs, r.resource)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; bind a Role in namespace %s that allows %s on %s", err, namespace, r.verbs, r.resource)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster refuses the credentials (%w); log in again, or check --kubeconfig and --context", err)
	case !answered:
		return fmt.Errorf("cannot reach the cluster: %w; check that it is up, and that the kubeconfig and its context are the right ones", err)
	}
	return err
}

// checkJobs fails if no namespace can be watched. If only some cannot, their feeds say so and keep trying.
func (w *watch) checkJobs(ctx context.Context) error {
	var refusals []error
	for _, namespace := range w.scope.Watches() {
		err := w.checkJobsIn(ctx, namespace)
		if !apierrors.IsForbidden(err) {
			return readJobs.explain(err, namespace)
		}
		refusals = append(refusals, readJobs.explain(err, namespace))
	}
	return errors.Join(refusals...)
}

func (w *watch) checkJobsIn(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	jobs := w.cluster.jobs(namespace)
	page, err := jobs.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	stream, err := jobs.Watch(ctx, metav1.ListOptions{ResourceVersion: page.ResourceVersion})
	if err == nil {
		stream.Stop()
	} else if apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// check fails if this replica could not lead. The right to write the state is not
// among the conditions: without it, events still flow.
func (i *instance) check(ctx context.Context) error {
	dryRun := []string{metav1.DryRunAll}
	lease, err := i.leases.Get(ctx, i.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: i.Name}}
		if _, err = i.leases.Create(ctx, lease, metav1.CreateOptions{DryRun: dryRun}); apierrors.IsNotFound(err) {
			return fmt.Errorf("%w; create it, or choose another for the Lease and the saved state with instance.namespace", err)
		}
	}
	if err == nil {
		_, err = i.leases.Update(ctx, lease, metav1.UpdateOptions{DryRun: dryRun})
	}
	// These answers come after the request has been allowed.
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w, or set instance.namespace to one that has such a Role", holdLease.explain(err, i.Namespace))
	}
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) {
		return holdLease.explain(err, i.Namespace)
	}
	return keepState.explain(ledger.New(i.store, "").Peek(ctx), i.Namespace)
}
