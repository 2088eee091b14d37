package watcher

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// follower is what the handlers of all feeds share.
type follower struct {
	*tracker
	namespace string
	kind      detect.Feed
	// settled is closed when there is no more reason to wait for the feed.
	settled chan struct{}
	settle  func()
}

func newFollower(t *tracker, namespace string, kind detect.Feed) *follower {
	settled := make(chan struct{})
	return &follower{t, namespace, kind, settled, sync.OnceFunc(func() { close(settled) })}
}

func (f *follower) await(ctx context.Context) {
	select {
	case <-f.settled:
	case <-ctx.Done():
	}
}

func (f *follower) set(state detect.FeedState) {
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		known.SetFeed(f.namespace, f.kind, state, time.Now())
		return nil, false
	})
	f.settle()
}

func (f *follower) Resuming(string) {}

func (f *follower) Current(isCurrent bool) {
	if isCurrent {
		f.set(detect.Current)
	} else {
		f.set(detect.Behind)
	}
}

// doWithout is Health for a feed that gives only detail. It leaves an outage for the Job feed to report.
func (f *follower) doWithout(err error, needed right, consequence string) {
	if apierrors.IsForbidden(err) {
		f.warnings.once(needed.resource, consequence, "err", needed.explain(err, f.namespace))
		f.set(detect.Refused)
	} else if err != nil {
		f.settle()
	}
}

// eachPage hands take the pages of a list, each object cut down by trim, and returns the list's version.
func eachPage[O metav1.Object, T any](pages iter.Seq2[feed.Page[O], error], trim func(O) (T, bool), take func([]T)) (version string, err error) {
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		version = cmp.Or(version, page.ResourceVersion)
		trimmed := make([]T, 0, len(page.Items))
		for _, object := range page.Items {
			if small, wanted := trim(object); wanted {
				trimmed = append(trimmed, small)
			}
		}
		take(trimmed)
	}
	return version, nil
}
