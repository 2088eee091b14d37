package silences

import (
	"cmp"
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
)

// reviewTime is short, because the command goes on without the answer.
const reviewTime = 5 * time.Second

// Author returns the user as the API server knows them. A person, which may be empty, is named as well, since an account may be shared.
func (s *Store) Author(ctx context.Context, person string) string {
	user := cmp.Or(s.reviewSelf(ctx), s.cluster.Impersonate.UserName, s.cluster.Username)
	if person != "" && user != "" && person != user {
		return person + " (as " + user + ")"
	}
	return cmp.Or(user, person, "unknown")
}

// reviewSelf returns "" if the server does not tell. By default it tells every user.
func (s *Store) reviewSelf(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, reviewTime)
	defer cancel()
	client, err := authenticationclient.NewForConfig(s.cluster)
	if err != nil {
		return ""
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
