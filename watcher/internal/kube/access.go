package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
)

// The checks make the real requests, as dry runs where they would write. An access review would be
// a cluster-wide request, which an install that has only Roles promises not to make.

// RequestTimeout bounds a request that is neither a list nor a watch.
const RequestTimeout = 10 * time.Second

// Permission is something that the watcher must be allowed to do.
type Permission struct{ Verbs, Resource string }

// The permissions that the commands need.
var (
	ReadJobs     = Permission{"list,watch", "jobs.batch"}
	ReadCronJobs = Permission{"list,watch", "cronjobs.batch"}
	ReadPods     = Permission{"list,watch", "pods"}
	ReadLogs     = Permission{"get", "pods/log"}
	ReadEvents   = Permission{"list,watch", "events"}
	HoldLease    = Permission{"get,create,update", "leases.coordination.k8s.io"}
	ReadLease    = Permission{"get", "leases.coordination.k8s.io"}
	PatchLease   = Permission{"patch", "leases.coordination.k8s.io"}
	WriteState   = Permission{"get,list,create,update,delete", "secrets"}
	ReadState    = Permission{"get", "secrets"}

	// An audit needs no watch.
	ListJobs     = Permission{"list", "jobs.batch"}
	ListCronJobs = Permission{"list", "cronjobs.batch"}
	ListPods     = Permission{"list", "pods"}
	ListEvents   = Permission{"list", "events"}
	ListQuotas   = Permission{"list", "resourcequotas"}
)

// Explain adds to an error from the cluster what to do about it.
func (r Permission) Explain(err error, namespace string) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil, errors.Is(err, ErrNotInstalled), errors.Is(err, errUnserved), errors.Is(err, errOtherPlural):
		return err
	case isOverQuota(err):
		return fmt.Errorf("%w; raise the limit on %s in that ResourceQuota, in namespace %s", err, r.Resource, namespace)
	case apierrors.IsForbidden(err) && !LacksPermission(err):
		return err
	case apierrors.IsForbidden(err) && namespace == "":
		return fmt.Errorf("%w; bind a ClusterRole that allows %s on %s, or name the namespaces to watch (watch.namespaces or -n)",
			err, r.Verbs, r.Resource)
	case apierrors.IsForbidden(err) && r.Resource == ReadJobs.Resource: // with only Roles, this is how a mistyped namespace shows
		return fmt.Errorf("%w; check the namespace's spelling, or bind a Role in namespace %s that allows %s on %s", err, namespace, r.Verbs, r.Resource)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; bind a Role in namespace %s that allows %s on %s", err, namespace, r.Verbs, r.Resource)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster refuses the credentials (%w); log in again, or check --kubeconfig and --context", err)
	case !answered:
		return fmt.Errorf("cannot reach the cluster: %w; check that it is up, and that the kubeconfig and its context are the right ones", err)
	}
	return err
}

// LacksPermission tells a refusal by RBAC from those of admission, which have the same status and which no Role would mend.
func LacksPermission(err error) bool {
	if !apierrors.IsForbidden(err) || isOverQuota(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return false
	}
	return !strings.Contains(err.Error(), "admission webhook") && !strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && (strings.Contains(err.Error(), "exceeded quota: ") || strings.Contains(err.Error(), " for quota: "))
}

// CheckJobs fails if no namespace can be watched. If only some cannot, their feeds say so and keep trying.
func (c *Cluster) CheckJobs(ctx context.Context, namespaces []string) error {
	var refusals []error
	for _, namespace := range namespaces {
		err := c.CheckRunsIn(ctx, nil, namespace)
		if !apierrors.IsForbidden(err) {
			return ReadJobs.Explain(err, namespace)
		}
		refusals = append(refusals, ReadJobs.Explain(err, namespace))
	}
	return errors.Join(refusals...)
}

// CheckRunsIn returns the error, not explained, if a workload's runs, or Jobs for nil, cannot be listed or watched in namespace.
func (c *Cluster) CheckRunsIn(ctx context.Context, described *config.Workload, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	jobs := c.Runs(described, namespace)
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
