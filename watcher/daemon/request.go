package daemon

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// DeadLetterRequest asks the leader to queue some sinks' dead letters again, or to delete them.
type DeadLetterRequest struct {
	Sinks   []string
	Discard bool
	// Wait bounds the wait for the result, once the request is filed.
	Wait time.Duration
}

// A request reaches the leader as an annotation on the Lease, which it reads at each renewal anyway.
// So the daemon needs no port for it, RBAC guards it, and it waits if there is no leader.
const (
	requestPrefix   = "dead-letters.jobherald/" // and the sink's name
	actionRedeliver = "redeliver"
	actionDiscard   = "discard"

	answerPollInterval = 500 * time.Millisecond
)

type request struct{ action, id string }

func (r request) String() string { return r.action + ":" + r.id }

func readRequests(lease *coordinationv1.Lease) map[string]request {
	requests := map[string]request{}
	for key, value := range lease.Annotations {
		sink, isRequest := strings.CutPrefix(key, requestPrefix)
		action, id, hasID := strings.Cut(value, ":")
		isKnownAction := action == actionRedeliver || action == actionDiscard
		if isRequest && hasID && isKnownAction {
			requests[sink] = request{action, id}
		}
	}
	return requests
}

// dismissRequests answers what stands on the Lease without carrying it out, for a state that has lost its answers.
// A request stays there for good, and an old one to discard would delete what has just been salvaged.
func (r *replica) dismissRequests() map[string]state.Answer {
	answers := map[string]state.Answer{}
	if requests := r.requests.Load(); requests != nil {
		for sink, standing := range *requests {
			answers[sink] = state.Answer{Request: standing.String()}
		}
	}
	return answers
}

// ErrUnanswered means that a request was filed, and the wait for its result ended first.
var ErrUnanswered = errors.New("no leader has answered yet; the request stands, and the next leader carries it out")

// SendRequest puts the request on the Lease, waits until the leader has saved the result, and returns the number of dead letters by sink.
func SendRequest(ctx context.Context, cluster *rest.Config, names config.Instance, wanted DeadLetterRequest) (map[string]int, error) {
	i, err := connectInstance(cluster, names, kube.RequestTimeout)
	if err != nil {
		return nil, err
	}
	r := request{actionRedeliver, rand.Text()}
	if wanted.Discard {
		r.action = actionDiscard
	}
	if err := i.annotateLease(ctx, r, wanted.Sinks); err != nil {
		return nil, kube.PatchLease.Explain(err, i.Namespace)
	}
	// The requests stay outside this deadline: one that it cut short would look like a fault of the cluster.
	waiting, cancel := context.WithTimeout(ctx, wanted.Wait)
	defer cancel()
	counts := map[string]int{}
	err = wait.PollUntilContextCancel(waiting, answerPollInterval, false, func(context.Context) (bool, error) {
		answers, err := ledger.New(i.store, "").Answers(ctx)
		for sink, answer := range answers {
			if answer.Request == r.String() {
				counts[sink] = answer.Count
			}
		}
		return len(counts) == len(wanted.Sinks), i.explainRead(err)
	})
	if err != nil && waiting.Err() != nil {
		return nil, ErrUnanswered
	}
	return counts, err
}

func (i *instance) annotateLease(ctx context.Context, r request, sinks []string) error {
	var patch metav1.PartialObjectMetadata
	for _, sink := range sinks {
		metav1.SetMetaDataAnnotation(&patch.ObjectMeta, requestPrefix+sink, r.String())
	}
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = i.leases.Patch(ctx, i.Name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	return err
}
