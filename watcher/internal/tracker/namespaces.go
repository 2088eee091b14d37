package tracker

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
)

// CheckNamespace fails if the server says that the namespace does not exist. A list or watch there is only empty, and so looks healthy.
//
// Any other failure passes, so the right to ask is optional. With only Roles nothing is lost by that:
// a Role lives in its namespace, so in one that does not exist the Jobs are refused, which is reported.
func (e *Env) CheckNamespace(ctx context.Context, namespace string) error {
	if namespace == metav1.NamespaceAll {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if _, err := e.Cluster.Namespace(ctx, namespace); isAbsent(err) {
		return fmt.Errorf("namespace %q %w; check its spelling, and that this is the right cluster", namespace, watcher.ErrNotFound)
	}
	return nil
}

// isAbsent leaves out a proxy's own 404, which says nothing of the namespace.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// lookUpNamespace tells whether the namespace is being deleted, or is gone.
func (e *Env) lookUpNamespace(ctx context.Context, name string) (rules.Namespace, error) {
	namespace, err := e.Cluster.Namespace(ctx, name)
	if isAbsent(err) {
		return rules.Namespace{IsDeleted: true}, nil
	} else if err != nil {
		return rules.Namespace{}, err
	}
	return rules.Namespace{
		IsDeleted: namespace.DeletionTimestamp != nil, DeletedAt: diagnose.TimeOf(namespace.DeletionTimestamp), CreatedAt: diagnose.TimeOf(&namespace.CreationTimestamp),
	}, nil
}

// WarnOfMissingNamespaces is for a command that goes on, because a namespace may be created later.
func (e *Env) WarnOfMissingNamespaces(ctx context.Context) {
	for _, namespace := range e.Scope.Watches() {
		err := e.CheckNamespace(ctx, namespace)
		if err != nil {
			e.Log.Warn("a namespace to watch does not exist", "namespace", namespace, "err", err)
		}
	}
}
