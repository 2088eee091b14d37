package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// FindRuns returns the runs of a workload, or the Jobs for nil, that have one of names, or without names those that match selector.
// It also returns the version that they are from.
func (c *Cluster) FindRuns(ctx context.Context, described *config.Workload, namespace string, names []string, selector string) ([]metav1.Object, string, error) {
	source := c.Runs(described, namespace).Labelled(selector)
	if len(names) == 1 {
		source = source.Where(NameIs(names[0]))
	}
	trim := func(run metav1.Object) (metav1.Object, bool) {
		if len(names) > 0 && !slices.Contains(names, run.GetName()) {
			return nil, false
		}
		return Detached(run), true
	}
	var found []metav1.Object
	var version string
	err := source.Read(ctx, func(pages feed.Pages[metav1.Object]) (err error) {
		found = nil
		version, err = feed.EachPage(pages, trim, func(page []metav1.Object) { found = append(found, page...) })
		return err
	})
	return found, version, Read(described.Type()).Explain(err, namespace)
}

// Detached returns a copy, where the original would keep its whole page alive.
func Detached(object metav1.Object) metav1.Object {
	return object.(runtime.Object).DeepCopyObject().(metav1.Object)
}

// NameIs is the field selector for one name.
func NameIs(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// WarningEvents is the Events of type Warning.
func (c *Cluster) WarningEvents(namespace string) feed.Source[*corev1.Event] {
	return c.Events(namespace).Where("type=" + corev1.EventTypeWarning)
}
