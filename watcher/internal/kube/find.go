package kube

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// FindJobs returns the Jobs that have one of names, or without names those that match selector, and the version that they are from.
func (c *Cluster) FindJobs(ctx context.Context, namespace string, names []string, selector string) ([]*batchv1.Job, string, error) {
	source := c.Jobs(namespace).Labelled(selector)
	if len(names) == 1 {
		source = source.Where(NameIs(names[0]))
	}
	trim := func(job *batchv1.Job) (*batchv1.Job, bool) {
		if len(names) > 0 && !slices.Contains(names, job.Name) {
			return nil, false
		}
		return job.DeepCopy(), true // the original would keep its whole page alive
	}
	var found []*batchv1.Job
	var version string
	err := source.Read(ctx, func(pages feed.Pages[*batchv1.Job]) (err error) {
		found = nil
		version, err = feed.EachPage(pages, trim, func(page []*batchv1.Job) { found = append(found, page...) })
		return err
	})
	return found, version, ReadJobs.Explain(err, namespace)
}

// NameIs is the field selector for one name.
func NameIs(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// WarningEvents is the Events of type Warning.
func (c *Cluster) WarningEvents(namespace string) feed.Source[*corev1.Event] {
	return c.Events(namespace).Where("type=" + corev1.EventTypeWarning)
}
