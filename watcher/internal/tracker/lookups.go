package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const (
	maxNamespaceLookups = 8
	// The server scans all the Events of a namespace for any query, so few run at once.
	maxEventLookups = 2
	maxEventsOfPod  = 200
)

func (r *reader) readNamespace(name string) {
	var answer rules.Namespace
	read := func(ctx context.Context) (err error) {
		answer, err = r.lookUpNamespace(ctx, name)
		return err
	}
	err := r.fetch(r.namespaces, read, func() evaluator.Output { return r.Evaluator.ObserveNamespace(name, answer, time.Now()) })
	if err != nil {
		r.Log.Debug("cannot tell whether a namespace is being deleted", "namespace", name, "err", err)
	}
}

func (r *reader) findProbe(asked evaluator.Probe) {
	var probe string
	read := func(ctx context.Context) error {
		ofPod := fields.OneTermEqualSelector("involvedObject.uid", asked.Failure.PodUID).String()
		page, err := r.Cluster.Events(asked.Namespace).List(ctx, metav1.ListOptions{FieldSelector: ofPod, Limit: maxEventsOfPod})
		probe = diagnose.ProbeThatKilled(asked.Failure, page.Items)
		return err
	}
	err := r.fetch(r.events, read, func() evaluator.Output { return r.Evaluator.ObserveProbe(asked, probe, time.Now()) })
	if err != nil {
		r.Log.Debug("cannot read a Pod's Events", "pod", asked.Namespace+"/"+asked.Failure.Cause.Pod, "err", err)
	}
}
