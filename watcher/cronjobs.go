package watcher

import (
	"cmp"
	"context"
	"iter"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// cronJobFeed keeps up with the annotations of CronJobs, which their Jobs do not inherit.
type cronJobFeed struct {
	*tracker
	namespace string
	settled   func()
}

func (f *cronJobFeed) Listed(_ context.Context, pages iter.Seq2[feed.Page[*batchv1.CronJob], error]) (version string, err error) {
	listed := map[string]detect.CronJob{}
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		version = cmp.Or(version, page.ResourceVersion)
		for _, object := range page.Items {
			listed[string(object.UID)] = detect.TrimCronJob(object)
		}
	}
	f.update(func(known *detect.Known) ([]event.Event, bool) {
		known.ListedCronJobs(f.namespace, listed, time.Now())
		return nil, false
	})
	return version, nil
}

func (f *cronJobFeed) Resuming(string) {}

func (f *cronJobFeed) Changed(change k8swatch.EventType, object *batchv1.CronJob) {
	if change == k8swatch.Bookmark {
		return
	}
	cronJob, now := detect.TrimCronJob(object), time.Now()
	if change == k8swatch.Deleted {
		cronJob.GoneAt = now
	}
	f.update(func(known *detect.Known) ([]event.Event, bool) {
		known.ObserveCronJob(string(object.UID), cronJob, now)
		return nil, false
	})
}

// Health leaves an outage for the Job feed to report.
func (f *cronJobFeed) Health(err error) {
	if apierrors.IsForbidden(err) {
		f.warnings.once("cronjobs", "cannot read CronJobs, so their annotations have no effect", "err", readCronJobs.explain(err, f.namespace))
	}
	f.settled()
}
