package tracker

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// No Job is watched during the search of Events, so with its retries it must end well inside the server's watch history.
const (
	searchTime      = 30 * time.Second
	searchRetryTime = 15 * time.Second
	searchPause     = time.Second
)

// findEndings looks in the Events, which outlive Jobs by about an hour, for the endings of vanished Jobs.
// It also shows them to the listing, for the Jobs that came and went unseen. If they cannot be read, it goes without.
func (f *JobFeed) findEndings(ctx context.Context, listing evaluator.JobListing, version string, vanished []*state.Job) (map[string]*state.Ending, error) {
	if f.described != nil { // no Event is known to attest the end of another kind
		return nil, nil
	}
	endings, namespaces := map[string]*state.Ending{}, map[string]bool{}
	for _, job := range vanished {
		endings[job.UID], namespaces[job.Namespace] = nil, true
	}
	var followsGap bool
	f.Locked(func() { followsGap = listing.FollowsGap() })
	if followsGap {
		namespaces = map[string]bool{f.namespace: true}
	}
	take := func(e *corev1.Event) {
		uid := string(e.InvolvedObject.UID)
		if found, wanted := endings[uid]; wanted && found == nil {
			endings[uid] = workload.AttestedEnding(e)
		} else if followsGap {
			listing.AddEvent(e, version)
		}
	}

	retryUntil := time.Now().Add(searchRetryTime)
	isWorthRetrying := func(err error) bool {
		return err != nil && !apierrors.IsForbidden(err) && time.Now().Before(retryUntil)
	}
	searching, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	for namespace := range namespaces {
		err := f.searchEvents(searching, namespace, take)
		for isWorthRetrying(err) && clock.Sleep(searching, searchPause) {
			err = f.searchEvents(searching, namespace, take)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case apierrors.IsForbidden(err):
			f.warnOfRefusal(feedKinds[rules.WarningFeed], namespace, err)
		case err != nil:
			f.Log.Warn("cannot read Events, so Jobs that vanished during an outage are reported as lost, and those that also began in it not at all",
				"namespace", displayName(namespace), "err", err)
		}
	}
	return endings, nil
}

// searchEvents calls take under the lock. It lists the namespace once, because the server scans all of its Events for any query.
func (f *JobFeed) searchEvents(ctx context.Context, namespace string, take func(*corev1.Event)) error {
	return f.Cluster.Events(namespace).Where("involvedObject.kind=Job").Read(ctx, func(pages feed.Pages[*corev1.Event]) error {
		for page, err := range pages {
			if err != nil {
				return err
			}
			f.Locked(func() {
				for _, e := range page.Items {
					take(e)
				}
			})
		}
		return nil
	})
}

// readNamespacesOf tells the rules whether Jobs have vanished with their namespaces. Their verdicts cannot wait for that.
func (f *JobFeed) readNamespacesOf(vanished []*state.Job) {
	var reading sync.WaitGroup
	isRead := map[string]bool{}
	for _, job := range vanished {
		if !isRead[job.Namespace] {
			isRead[job.Namespace] = true
			reading.Go(func() { f.reader.readNamespace(job.Namespace) })
		}
	}
	reading.Wait()
}
