package sinks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxErrorBytes = 500

// route is a configured sink, and the rule for which events it gets.
type route struct {
	config.Sink
	sink     Sink
	selector labels.Selector
	parallel int
}

func newRoute(cfg *config.Sink, kind Kind, opts Options) *route {
	if len(cfg.Events) == 0 {
		cfg.Events = kind.DefaultEvents
	}
	if len(cfg.Events) == 0 {
		cfg.Events = event.Types()
	}
	selector, _ := labels.Parse(cfg.Match.Selector) // config reports a bad one, and the route is not used
	return &route{
		Sink:     *cfg,
		sink:     kind.New(Setup{Block: cfg.Block, RetryFor: cfg.RetryFor, Log: opts.Log.With("sink", cfg.Name), Stdout: opts.Stdout}),
		selector: selector,
		parallel: max(kind.Parallel, 1),
	}
}

func (r *route) wants(e event.Event) bool {
	var job event.Job
	if e.Data.Job != nil {
		job = *e.Data.Job
	} else if cronJob := e.Data.CronJob; cronJob != nil {
		job.Namespace, job.Labels = cronJob.Namespace, cronJob.Labels
	}
	inNamespaces := len(r.Match.Namespaces) == 0 || r.Match.Namespaces.Match(job.Namespace)
	return inNamespaces && slices.Contains(r.Events, e.Type) && r.selector.Matches(labels.Set(job.Labels))
}

// send makes one attempt. The failure it returns is short, and safe to log and save.
func (r *route) send(ctx context.Context, delivery Delivery) *Error {
	err := r.sendGuarded(ctx, delivery)
	if err == nil {
		return nil
	}
	text := r.Block.Redact(err.Error())
	failure := &Error{Class: TryLater, Err: errors.New(strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], ""))}
	if known, ok := errors.AsType[*Error](err); ok {
		failure.Class, failure.RetryAfter = known.Class, known.RetryAfter
	}
	return failure
}

// sendGuarded keeps an event that makes a sink panic from crashing every leader that loads it.
func (r *route) sendGuarded(ctx context.Context, delivery Delivery) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Error{Class: Rejected, Err: fmt.Errorf("the sink panicked: %v", cause)}
		}
	}()
	return r.sink.Send(ctx, delivery)
}
