package daemon

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/leader"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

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
	Backlog []encoding.BinaryMarshaler
	// Problems is empty while the leader can watch and save, its config file is good, and no state was lost in the last hour.
	Problems []Problem

	saved state.State
}

// instance is the Lease and the saved state that replicas share.
type instance struct {
	config.Instance
	leases coordinationclient.LeaseInterface
	store  ledger.Store
}

// connectInstance bounds Lease requests by leaseTimeout, so that one that hangs leaves time for another.
func connectInstance(base *rest.Config, names config.Instance, leaseTimeout time.Duration) (*instance, error) {
	forState, forLease := rest.CopyConfig(base), rest.CopyConfig(base)
	forState.QPS, forState.Burst, forState.Timeout = kube.ClientQPS, kube.ClientBurst, kube.RequestTimeout
	forLease.QPS, forLease.Burst, forLease.Timeout = kube.ClientQPS, kube.ClientBurst, leaseTimeout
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
		"which gives up the undelivered events and what happened meanwhile: kubectl delete secret -n %s -l %s=%s && kubectl delete lease -n %s %s",
		err, ErrUnusableState, first, i.Namespace, ledger.InstanceLabel, i.Name, i.Namespace, i.Name)
}

func (i *instance) explainRead(err error) error {
	return i.explainState(explainAccess(kube.ReadState, err, i.Namespace))
}

// ErrNoInstance is wrapped by the error for an instance that has neither a Lease nor saved state.
var ErrNoInstance = errors.New("there is no jobherald instance")

// ReadStatus asks the cluster, not the daemon, and so works while no replica runs.
func ReadStatus(ctx context.Context, cluster *rest.Config, names config.Instance) (Status, error) {
	i, err := connectInstance(cluster, names, kube.RequestTimeout)
	if err != nil {
		return Status{}, err
	}
	lease, err := i.leases.Get(ctx, i.Name, metav1.GetOptions{})
	hasLease := err == nil
	if !hasLease && !apierrors.IsNotFound(err) {
		return Status{}, kube.ReadLease.Explain(err, i.Namespace)
	}
	var status Status
	if hasLease && hasLeader(lease) {
		status.Leader, status.LeaderSince = leader.Holder(lease), lease.Spec.AcquireTime.UTC()
	}
	saved := ledger.New(i.store, "")
	loaded, err := saved.Load(ctx)
	if err == nil && loaded.SavedAt.IsZero() && status.Leader == "" { // a leader may be about to write its first head
		err = findLoss(ctx, saved, hasLease && lease.Spec.AcquireTime != nil)
	}
	if err != nil {
		return Status{}, i.explainLoad(err, status.Leader)
	}
	loss := saved.Loss()
	if !hasLease && loaded.SavedAt.IsZero() && loss.At.IsZero() {
		return Status{}, fmt.Errorf("%w named %s in namespace %s; say where it runs with -n and --instance, or --config",
			ErrNoInstance, i.Name, i.Namespace)
	}

	status.SavedAt, status.UnfinishedJobs = loaded.SavedAt, evaluator.CountUnfinished(loaded.Watch.State)
	status.Backlog, status.saved = loaded.Backlog, loaded.Watch.State
	if time.Since(loss.At) < lossReportedFor {
		status.Problems = []Problem{{Kind: ProblemLostState, Since: loss.At, Message: "the saved state was lost: " + describeLoss(loss, i.Instance)}}
	}
	if hasLease {
		status.Problems = append(status.Problems, readProblems(lease, status.Leader != "")...)
	}
	status.Problems = slices.Concat(status.Problems, unsavedProblems(status, i.Instance), expressionProblems(status.saved))
	return status, nil
}

// ReadSilenceProblem returns why the leader cannot watch the silences, or "". It reads only the Lease.
func ReadSilenceProblem(ctx context.Context, cluster *rest.Config, names config.Instance) (string, error) {
	i, err := connectInstance(cluster, names, kube.RequestTimeout)
	if err != nil {
		return "", err
	}
	lease, err := i.leases.Get(ctx, i.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", kube.ReadLease.Explain(err, i.Namespace)
	}
	return silenceProblem(readProblems(lease, hasLeader(lease))), nil
}

// hasLeader goes by this machine's clock.
func hasLeader(lease *coordinationv1.Lease) bool {
	spec := lease.Spec
	hasTimes := spec.AcquireTime != nil && spec.RenewTime != nil && spec.LeaseDurationSeconds != nil
	return leader.Holder(lease) != "" && hasTimes && time.Since(spec.RenewTime.Time) < time.Duration(*spec.LeaseDurationSeconds)*time.Second
}

// explainLoad does not advise a start afresh while a leader holds the only whole copy of the state.
func (i *instance) explainLoad(err error, holder string) error {
	lacksAChunk := errors.Is(err, ledger.ErrDamaged) && errors.Is(err, ledger.ErrNotFound)
	if holder == "" || !lacksAChunk {
		return i.explainRead(err)
	}
	return fmt.Errorf("%w; %w. Do not kill the leader, %s: it has the whole state in memory, and looks for deleted Secrets every %s to write them again. "+
		"If this lasts, read its log", err, ErrUnusableState, scrub.Name(holder), missingInterval)
}

// findLoss tells a lost state from a first start, after a Load that found nothing saved. It does without the right to list Secrets.
func findLoss(ctx context.Context, saved *ledger.Ledger, hadLeader bool) error {
	if hadLeader {
		saved.ExpectState()
	}
	if err := saved.FindLeftovers(ctx); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// ErrUnusableState is wrapped by the error for saved state that is damaged, or newer than this release.
var ErrUnusableState = errors.New("jobherald has left it untouched")
