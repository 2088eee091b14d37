package tracker

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const (
	maxTailFetches = 8

	maxProgressStreams   = 100
	maxProgressLineBytes = 1 << 10
	// The newest progress line is looked for this far back, by a new leader and when a container has ended.
	progressBacklog = 1000
	// Lines that come faster than this reach the rules only as the newest of them.
	progressDebounce = 100 * time.Millisecond

	firstStreamPause   = time.Second
	longestStreamPause = time.Minute
)

// follow changes which logs are streamed, by Job UID. The caller holds the tracker's lock.
func (r *reader) follow(logs map[string]pods.Log) {
	for uid, log := range logs {
		if stop := r.following[uid]; stop != nil {
			stop()
			delete(r.following, uid)
		}
		if log.Pod != "" {
			ctx, stop := context.WithCancel(r.ctx)
			r.following[uid] = stop
			r.reading.Go(func() { r.followProgress(ctx, log) })
		}
	}
}

func (e *Env) logSource(log pods.Log) podlog.Source {
	return podlog.Source{Open: e.Cluster.Logs, Namespace: log.Namespace, Pod: log.Pod, Container: log.Container, Previous: log.Previous}
}

func (r *reader) fetchTail(log pods.Log) {
	var text string
	read := func(ctx context.Context) (err error) {
		text, err = r.logSource(log).Tail(ctx, r.Config.Watch.LogLines)
		return err
	}
	r.logFailure(log, r.fetch(r.tails, read, func() evaluator.Output { return r.Evaluator.ObserveTail(log, text, time.Now()) }))
}

func (r *reader) fetchLastProgress(log pods.Log) {
	var last state.Printed
	read := func(ctx context.Context) error {
		for line, err := range r.logSource(log).Last(ctx, progressBacklog, maxProgressLineBytes) {
			if err != nil {
				return err
			}
			if printed, isProgress := progressOf(line); isProgress {
				last = printed
			}
		}
		return nil
	}
	r.logFailure(log, r.fetch(r.tails, read, func() evaluator.Output { return r.Evaluator.ObserveLastPrinted(log, last, time.Now()) }))
}

func progressOf(line podlog.Line) (printed state.Printed, isProgress bool) {
	progress, isProgress := rules.ReadProgress(line.Text)
	return state.Printed{Progress: progress, At: line.At.UTC()}, isProgress && !line.Cut
}

func (r *reader) logFailure(log pods.Log, err error) {
	if apierrors.IsForbidden(err) {
		r.Warnings.Once(kube.ReadLogs.Resource, "cannot read logs, so causes have no log tail, and printed progress goes unreported",
			"err", kube.ReadLogs.Explain(err, log.Namespace))
	} else if err != nil {
		r.Log.Debug("cannot read a log", "pod", log.Namespace+"/"+log.Pod, "container", log.Container, "err", err)
	}
}

// followProgress reads until ctx ends. It opens the log again if the stream breaks.
func (r *reader) followProgress(ctx context.Context, log pods.Log) {
	if !r.streams.TryAcquire(1) {
		r.Warnings.Once("streams", "too many Jobs print their progress at once; the others wait their turn", "limit", maxProgressStreams)
		if r.streams.Acquire(ctx, 1) != nil {
			return
		}
	}
	defer r.streams.Release(1)
	newest := make(chan state.Printed, 1)
	r.reading.Go(func() { r.forwardProgress(ctx, log.JobUID, newest) })
	var since time.Time
	for pause := firstStreamPause; ; pause = min(2*pause, longestStreamPause) {
		for line, err := range r.logSource(log).Follow(ctx, since, progressBacklog, maxProgressLineBytes) {
			if err != nil {
				r.logFailure(log, err)
				break
			}
			since, pause = line.At, firstStreamPause
			if printed, isProgress := progressOf(line); isProgress {
				chans.SendLatest(newest, printed)
			}
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}

func (r *reader) forwardProgress(ctx context.Context, jobUID string, newest <-chan state.Printed) {
	for {
		select {
		case <-ctx.Done():
			return
		case printed := <-newest:
			clock.Sleep(ctx, progressDebounce)
			select {
			case printed = <-newest:
			default:
			}
			r.update(func() evaluator.Output { return r.Evaluator.ObservePrinted(jobUID, printed, time.Now()) })
		}
	}
}
