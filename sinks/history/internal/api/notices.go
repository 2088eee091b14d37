package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

// Noticed is part of each answer that could be taken to mean that all is well.
type Noticed struct {
	Notices []notice `json:"notices,omitempty" nullable:"false" doc:"Why this answer may be out of date or incomplete. It is absent while the history is in step with its clusters."`
}

type notice struct {
	Cluster string             `json:"cluster" doc:"The cluster that it is about."`
	Reason  store.NoticeReason `json:"reason" doc:"Silent (the cluster has stopped reporting), InstallSilent (one of its installs has), Behind, DeadLetters or SharedSeries (two installs write the same series)."`
	Message string             `json:"message" doc:"What is wrong, for a person. Its wording may change."`
}

// noticesOf takes an empty cluster for all, and the needed time of [store.Reader.Notices].
func (s *server) noticesOf(ctx context.Context, scope store.Scope, cluster string, needed time.Time) (Noticed, error) {
	scope.Cluster = cmp.Or(scope.Cluster, cluster)
	found, err := s.Store.Notices(ctx, scope, time.Now(), needed)
	found = slices.DeleteFunc(found, func(n store.Notice) bool { return cluster != "" && n.Cluster != "" && n.Cluster != cluster })
	return Noticed{mapItems(found, func(n store.Notice) notice { return notice{n.Cluster, n.Reason, n.Message} })}, err
}
