package tracker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher/internal/chans"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	maxTailFetches = 8
	tailTime       = 5 * time.Second

	maxProgressStreams   = 100
	maxProgressLineBytes = 1 << 10
	// The newest progress line is looked for this far back, by a new leader and when a container has ended.
	progressBacklog = 1000
	// Lines that come faster than this reach the rules only as the newest of them.
	progressDebounce = 100 * time.Millisecond

	firstStreamPause   = time.Second
	longestStreamPause = time.Minute
)

// logReader carries out the rules' requests for logs, off the tracker's lock.
type logReader struct {
	*Tracker
	ctx              context.Context
	reading          sync.WaitGroup
	fetches, streams *semaphore.Weighted
	// following holds, by Job UID, what stops the stream. The tracker's lock guards it.
	following map[string]context.CancelFunc
}

func newLogReader(ctx context.Context, t *Tracker) *logReader {
	return &logReader{
		Tracker: t, ctx: ctx, following: map[string]context.CancelFunc{},
		fetches: semaphore.NewWeighted(maxTailFetches), streams: semaphore.NewWeighted(maxProgressStreams),
	}
}

func (r *logReader) wait() { r.reading.Wait() }

// read does not wait. The caller holds the tracker's lock.
func (r *logReader) read(tails []detect.Log, follow map[string]detect.Log) {
	for _, log := range tails {
		if log.ForProgress {
			r.reading.Go(func() { r.fetchLastProgress(log) })
		} else {
			r.reading.Go(func() { r.fetchTail(log) })
		}
	}
	for uid, log := range follow {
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

func (e *Env) logSource(log detect.Log) podlog.Source {
	return podlog.Source{Open: e.Cluster.Logs, Namespace: log.Namespace, Pod: log.Pod, Container: log.Container, Previous: log.Previous}
}

// fetch runs read in its turn, and then gives the rules the answer, whether or not read has failed.
func (r *logReader) fetch(log detect.Log, read func(context.Context) error, answer func(*detect.LogDetector) []detect.Notice) {
	ctx, cancel := context.WithTimeout(r.ctx, tailTime)
	defer cancel()
	err := r.fetches.Acquire(ctx, 1)
	if err == nil {
		err = read(ctx)
		r.fetches.Release(1)
	}
	if r.ctx.Err() != nil {
		return // the next leader tries again
	}
	r.logFailure(log, err)
	r.Update(func(detector *detect.Detector) ([]detect.Notice, bool) { return answer(detector.Logs), false })
}

func (r *logReader) fetchTail(log detect.Log) {
	var text string
	read := func(ctx context.Context) (err error) {
		text, err = r.logSource(log).Tail(ctx, r.Config.Watch.LogLines)
		return err
	}
	r.fetch(log, read, func(logs *detect.LogDetector) []detect.Notice { return logs.ObserveTail(log, text, time.Now()) })
}

func (r *logReader) fetchLastProgress(log detect.Log) {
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
	r.fetch(log, read, func(logs *detect.LogDetector) []detect.Notice { return logs.ObserveLastPrinted(log, last, time.Now()) })
}

func progressOf(line podlog.Line) (printed state.Printed, isProgress bool) {
	progress, isProgress := detect.ReadProgress(line.Text)
	return state.Printed{Progress: progress, At: line.At.UTC()}, isProgress && !line.Cut
}

func (r *logReader) logFailure(log detect.Log, err error) {
	if apierrors.IsForbidden(err) {
		r.Warnings.Once(kube.ReadLogs.Resource, "cannot read logs, so causes have no log tail, and printed progress goes unreported",
			"err", kube.ReadLogs.Explain(err, log.Namespace))
	} else if err != nil {
		r.Log.Debug("cannot read a log", "pod", log.Namespace+"/"+log.Pod, "container", log.Container, "err", err)
	}
}

// followProgress reads until ctx ends. It opens the log again if the stream breaks.
func (r *logReader) followProgress(ctx context.Context, log detect.Log) {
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
		if !feed.Sleep(ctx, pause) {
			return
		}
	}
}

func (r *logReader) forwardProgress(ctx context.Context, jobUID string, newest <-chan state.Printed) {
	for {
		select {
		case <-ctx.Done():
			return
		case printed := <-newest:
			feed.Sleep(ctx, progressDebounce)
			select {
			case printed = <-newest:
			default:
			}
			r.Update(func(detector *detect.Detector) ([]detect.Notice, bool) {
				return detector.Logs.ObservePrinted(jobUID, printed, time.Now()), false
			})
		}
	}
}
