package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	// ownAudience is for tokens that open this API and nothing in the cluster.
	ownAudience = "jobherald"
	// trustFor is how long an answer of the cluster is kept, as in Kubernetes's own delegating servers.
	trustFor      = 10 * time.Second
	maxAnswers    = 16384
	reviewTimeout = 10 * time.Second
	reviewsAtOnce = 16
	reviewsPerSec = 200
)

// user is whom the cluster knows a token as.
type user struct {
	authenticationv1.UserInfo
	// key stands for the token among the kept answers.
	key string
}

// reviewer asks the cluster about tokens and their rights.
type reviewer struct {
	tokens authenticationclient.TokenReviewInterface
	access authorizationclient.SubjectAccessReviewInterface
	users  answers[*user]
	rights answers[bool]
}

func newReviewer(connect func() (*rest.Config, error)) (*reviewer, error) {
	cluster, err := connect()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoReview, err)
	}
	// These clients have limits of their own, so that callers cannot hold up the daemon's requests.
	cluster = rest.CopyConfig(cluster)
	cluster.RateLimiter, cluster.QPS, cluster.Burst = nil, reviewsPerSec, 5*reviewsPerSec
	tokens, err := authenticationclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	access, err := authorizationclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	r := &reviewer{tokens: tokens.TokenReviews(), access: access.SubjectAccessReviews()}
	r.users.kept, r.rights.kept = cache.NewLRUExpireCache(maxAnswers), cache.NewLRUExpireCache(maxAnswers)
	return r, nil
}

func (r *reviewer) userOf(ctx context.Context, token string) (*user, error) {
	sum := sha256.Sum256([]byte(token))
	key := string(sum[:])
	found, err := r.users.get(ctx, key, func(ctx context.Context) (*user, error) {
		// Without audiences, the review is for the API server's own.
		for _, audiences := range [][]string{nil, {ownAudience}} {
			review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}
			review, err := r.tokens.Create(ctx, review, metav1.CreateOptions{})
			if err != nil {
				return nil, err
			}
			fitsAudience := audiences == nil || slices.Contains(review.Status.Audiences, ownAudience)
			if review.Status.Authenticated && fitsAudience {
				return &user{review.Status.User, key}, nil
			}
		}
		return nil, nil
	})
	if err == nil && found == nil {
		return nil, ErrUnauthenticated
	}
	return found, err
}

// right is a verb on a resource. It has no namespace.
type right authorizationv1.ResourceAttributes

var (
	listJobs    = right{Verb: "list", Group: "batch", Resource: "jobs"}
	patchJobs   = right{Verb: "patch", Group: "batch", Resource: "jobs"}
	otherRights = map[store.Rights]right{
		store.ListPods:     {Verb: "list", Resource: "pods"},
		store.GetLogs:      {Verb: "get", Resource: "pods", Subresource: "log"},
		store.ListEvents:   {Verb: "list", Resource: "events"},
		store.ListCronJobs: {Verb: "list", Group: "batch", Resource: "cronjobs"},
	}
)

// may asks about all namespaces if namespace is empty.
func (r *reviewer) may(ctx context.Context, u *user, asked right, namespace string) (bool, error) {
	asked.Namespace = namespace
	return r.rights.get(ctx, u.key+asked.Verb+" "+asked.Resource+"."+asked.Group+" "+namespace, func(ctx context.Context) (bool, error) {
		spec := authorizationv1.SubjectAccessReviewSpec{
			User: u.Username, UID: u.UID, Groups: u.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: (*authorizationv1.ResourceAttributes)(&asked),
		}
		for key, values := range u.Extra {
			spec.Extra[key] = authorizationv1.ExtraValue(values)
		}
		review, err := r.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
}

// granted keeps those namespaces in which the user has the right. Kubernetes has to be asked about each.
func (r *reviewer) granted(ctx context.Context, u *user, asked right, namespaces []string) ([]string, error) {
	allowed := make([]string, len(namespaces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(reviewsAtOnce)
	for i, namespace := range namespaces {
		group.Go(func() error {
			may, err := r.may(ctx, u, asked, namespace)
			if may {
				allowed[i] = namespace
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(allowed, func(namespace string) bool { return namespace == "" }), nil
}

// answers keeps what the cluster has said, but no error. Callers with the same question share one request.
type answers[T any] struct {
	kept   *cache.LRUExpireCache
	asking singleflight.Group
}

func (a *answers[T]) get(ctx context.Context, key string, ask func(context.Context) (T, error)) (none T, err error) {
	answer, isKept := a.kept.Get(key)
	if isKept {
		return answer.(T), nil
	}
	asked := a.asking.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		answer, err := ask(ctx)
		if err == nil {
			a.kept.Add(key, answer, trustFor)
		}
		return answer, err
	})
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case result := <-asked:
		switch {
		case apierrors.IsForbidden(result.Err):
			return none, fmt.Errorf("%w: %w; api.kubernetes needs a ClusterRoleBinding to system:auth-delegator", ErrNoReview, result.Err)
		case result.Err != nil:
			return none, fmt.Errorf("%w: %w", ErrNoReview, result.Err)
		}
		return result.Val.(T), nil
	}
}
