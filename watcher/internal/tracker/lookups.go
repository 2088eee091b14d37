package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

const (
	maxNamespaceLookups = 8
	// The server scans all the Events of a namespace for any query, so few run at once.
	maxEventLookups = 2
	maxEventsOfPod  = 200
)

// lookUp does not wait.
func (r *reader) lookUp(lookup detect.Lookup) {
	r.reading.Go(func() {
		if lookup.Failure != nil {
			r.findProbe(lookup)
		} else {
			r.readNamespace(lookup.Namespace)
		}
	})
}

func (r *reader) readNamespace(name string) {
	var answer detect.Namespace
	read := func(ctx context.Context) (err error) {
		answer, err = r.lookUpNamespace(ctx, name)
		return err
	}
	err := r.fetch(r.namespaces, read, func(d *detect.Detector) []event.Notice { return d.Lookups.ObserveNamespace(name, answer, time.Now()) })
	if err != nil {
		r.Log.Debug("cannot tell whether a namespace is being deleted", "namespace", name, "err", err)
	}
}

func (r *reader) findProbe(lookup detect.Lookup) {
	var probe string
	read := func(ctx context.Context) error {
		ofPod := fields.OneTermEqualSelector("involvedObject.uid", lookup.Failure.PodUID).String()
		page, err := r.Cluster.Events(lookup.Namespace).List(ctx, metav1.ListOptions{FieldSelector: ofPod, Limit: maxEventsOfPod})
		probe = diagnose.ProbeThatKilled(lookup.Failure, page.Items)
		return err
	}
	err := r.fetch(r.events, read, func(d *detect.Detector) []event.Notice { return d.Lookups.ObserveProbe(lookup, probe, time.Now()) })
	if err != nil {
		r.Log.Debug("cannot read a Pod's Events", "pod", lookup.Namespace+"/"+lookup.Failure.Cause.Pod, "err", err)
	}
}
