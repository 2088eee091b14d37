package leader

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// observedLeases shows each Lease that client-go's elector gets, which the elector itself does not.
type observedLeases struct {
	coordinationclient.LeaseInterface
	annotate func(*coordinationv1.Lease)
	// writtenAt is when a write was sent, and zero for a read.
	observe func(lease *coordinationv1.Lease, writtenAt time.Time)
}

func (o observedLeases) Leases(string) coordinationclient.LeaseInterface { return o }

func (o observedLeases) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordinationv1.Lease, error) {
	return o.observing(time.Time{}, func() (*coordinationv1.Lease, error) { return o.LeaseInterface.Get(ctx, name, opts) })
}

func (o observedLeases) Create(ctx context.Context, lease *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	o.annotate(lease)
	return o.observing(time.Now(), func() (*coordinationv1.Lease, error) { return o.LeaseInterface.Create(ctx, lease, opts) })
}

func (o observedLeases) Update(ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	o.annotate(lease)
	return o.observing(time.Now(), func() (*coordinationv1.Lease, error) { return o.LeaseInterface.Update(ctx, lease, opts) })
}

func (o observedLeases) observing(writtenAt time.Time, request func() (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	lease, err := request()
	if err == nil {
		o.observe(lease, writtenAt)
	}
	return lease, err
}
