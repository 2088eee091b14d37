package daemon

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// The checks make the real requests, as dry runs where they would write.

// check fails if this replica could not lead. The permission to write the state is not
// among the conditions: without it, events still flow.
func (i *instance) check(ctx context.Context) error {
	dryRun := []string{metav1.DryRunAll}
	lease, err := i.leases.Get(ctx, i.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: i.Name}}
		_, err = i.leases.Create(ctx, lease, metav1.CreateOptions{DryRun: dryRun})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("%w; create it, or choose another for the Lease and the saved state with instance.namespace", err)
		}
	}
	if err == nil {
		_, err = i.leases.Update(ctx, lease, metav1.UpdateOptions{DryRun: dryRun})
	}
	if kube.LacksPermission(err) {
		return fmt.Errorf("%w, or set instance.namespace to one that has such a Role", kube.HoldLease.Explain(err, i.Namespace))
	}
	// The server gives these errors only after it has allowed the request.
	wasAllowed := err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)
	if !wasAllowed {
		return kube.HoldLease.Explain(err, i.Namespace)
	}
	return explainAccess(kube.WriteState, ledger.New(i.store, "").Peek(ctx), i.Namespace)
}

func isUnusable(err error) bool {
	return errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrNewer)
}

// explainAccess leaves an error about unusable state as it is, because no permission would mend it.
func explainAccess(needed kube.Permission, err error, namespace string) error {
	if isUnusable(err) {
		return err
	}
	return needed.Explain(err, namespace)
}
