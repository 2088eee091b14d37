package tracker

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const (
	maxNamespaceLookups = 8
	// The server scans all the Events of a namespace for any query, so few run at once.
	maxEventLookups = 2
	maxEventsOfPod  = 200
	maxSurveys      = 2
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

// survey lists the runs that a watch would show. That can take far longer than one request may.
func (r *reader) survey(watch string) {
	_, namespace := state.SplitWatch(watch)
	if r.surveys.Acquire(r.ctx, 1) != nil {
		return
	}
	defer r.surveys.Release(1)
	var survey evaluator.Survey
	err := r.Cluster.Runs(r.Described(watch), namespace).Read(r.ctx, func(pages feed.Pages[metav1.Object]) error {
		r.Locked(func() { survey = r.Evaluator.BeginSurvey(watch) })
		_, err := feed.EachPage(pages, r.trim, func(jobs []*state.Job) { r.Locked(func() { survey.Add(jobs) }) })
		return err
	})
	if r.ctx.Err() != nil {
		return
	}
	r.update(func() evaluator.Output { return survey.Finish(err != nil, time.Now()) })
	if err != nil {
		r.Warnings.Once("survey "+watch, "cannot list runs, so a schedule's earlier failures are unknown; retrying", "namespace", namespace, "err", err)
	}
}
