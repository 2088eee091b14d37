package watcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/leader"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// instance is the Lease and the saved state that replicas share.
type instance struct {
	config.Instance
	leases coordinationclient.LeaseInterface
	store  ledger.Store
}

// connectInstance bounds Lease requests by leaseTimeout, so that one that hangs leaves time for another.
func connectInstance(base *rest.Config, names config.Instance, leaseTimeout time.Duration) (*instance, error) {
	forState, forLease := rest.CopyConfig(base), rest.CopyConfig(base)
	forState.QPS, forState.Burst, forState.Timeout = clientQPS, clientBurst, requestTime
	forLease.QPS, forLease.Burst, forLease.Timeout = clientQPS, clientBurst, leaseTimeout
	store, err := ledger.InSecrets(forState, names.Namespace, names.Name)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(forLease)
	if err != nil {
		return nil, err
	}
	return &instance{names, coordination.Leases(names.Namespace), store}, nil
}

// explainState adds the way out to an error about unusable state, and leaves others as they are.
func (i *instance) explainState(err error) error {
	if !isUnusable(err) {
		return err
	}
	first := "restore its Secrets from a backup"
	if errors.Is(err, ledger.ErrNewer) {
		first = "run the newer release again"
	}
	return fmt.Errorf("%w; %w. Either %s, or stop every replica and start afresh, "+
		"which gives up the undelivered events and what happened meanwhile: kubectl delete secret -n %s -l %s=%s",
		err, ErrUnusableState, first, i.Namespace, ledger.InstanceLabel, i.Name)
}

func (i *instance) explainRead(err error) error {
	return i.explainState(readState.explain(err, i.Namespace))
}

// ErrNoInstance is wrapped by the error for an instance that has neither a Lease nor saved state.
var ErrNoInstance = errors.New("there is no jobherald instance")

// Status is what an instance's Lease and saved state say.
type Status struct {
	// Leader is empty if the Lease is free, or has expired by this machine's clock.
	Leader      string
	LeaderSince time.Time
	// SavedAt is zero if nothing has been saved.
	SavedAt time.Time
	// UnfinishedJobs counts the reported Jobs that have no verdict yet.
	UnfinishedJobs int
	// Backlog holds the pages that came from Outbox.Undelivered.
	Backlog [][]byte
}

// ReadStatus asks the cluster, not the daemon, and so works while no replica runs.
func ReadStatus(ctx context.Context, cluster *rest.Config, names config.Instance) (Status, error) {
	i, err := connectInstance(cluster, names, requestTime)
	if err != nil {
		return Status{}, err
	}
	lease, err := i.leases.Get(ctx, i.Name, metav1.GetOptions{})
	hasLease := err == nil
	if !hasLease && !apierrors.IsNotFound(err) {
		return Status{}, readLease.explain(err, i.Namespace)
	}
	state, _, err := ledger.New(i.store, "").Load(ctx)
	if err != nil {
		return Status{}, i.explainRead(err)
	}
	if !hasLease && state.SavedAt.IsZero() {
		return Status{}, fmt.Errorf("%w named %s in namespace %s; say where it runs with -n and --instance, or --config",
			ErrNoInstance, i.Name, i.Namespace)
	}

	status := Status{SavedAt: state.SavedAt, Backlog: state.Backlog}
	for _, entry := range state.Watch.Known.Roster {
		if entry.Verdict == nil && state.Watch.Known.Reports(entry.Job) {
			status.UnfinishedJobs++
		}
	}
	if spec := lease.Spec; hasLease && leader.Holder(lease) != "" &&
		spec.AcquireTime != nil && spec.RenewTime != nil && spec.LeaseDurationSeconds != nil &&
		time.Since(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second {
		status.Leader, status.LeaderSince = leader.Holder(lease), spec.AcquireTime.UTC()
	}
	return status, nil
}
