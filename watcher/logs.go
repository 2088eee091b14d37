package watcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
)

const (
	maxTailFetches = 8
	tailTime       = 5 * time.Second

	maxProgressStreams   = 100
	maxProgressLineBytes = 1 << 10
	// A new leader looks this far back for the newest progress line.
	progressBacklog = 1000
	// Lines that come faster than this reach the rules only as the newest of them.
	progressGather = 100 * time.Millisecond

	firstStreamPause   = time.Second
	longestStreamPause = time.Minute
)

// logReader carries out the rules' orders for logs, off the tracker's lock.
type logReader struct {
	*tracker
	ctx              context.Context
	reading          sync.WaitGroup
	fetches, streams *semaphore.Weighted
	// following holds, by Job UID, what stops the stream. The tracker's lock guards it.
	following map[string]context.CancelFunc
}

func newLogReader(ctx context.Context, t *tracker) *logReader {
	return &logReader{
		tracker: t, ctx: ctx, following: map[string]context.CancelFunc{},
		fetches: semaphore.NewWeighted(maxTailFetches), streams: semaphore.NewWeighted(maxProgressStreams),
	}
}

func (r *logReader) wait() { r.reading.Wait() }

// read does not wait. The caller holds the tracker's lock.
func (r *logReader) read(tails []detect.Log, follow map[string]detect.Log) {
	for _, log := range tails {
		r.reading.Go(func() { r.fetchTail(log) })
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

func (w *watch) logSource(log detect.Log) podlog.Source {
	return podlog.Source{Open: w.cluster.logs, Namespace: log.Namespace, Pod: log.Pod, Container: log.Container, Previous: log.Previous}
}

func (r *logReader) fetchTail(log detect.Log) {
	ctx, cancel := context.WithTimeout(r.ctx, tailTime)
	defer cancel()
	var text string
	err := r.fetches.Acquire(ctx, 1)
	if err == nil {
		text, err = r.logSource(log).Tail(ctx, r.config.Watch.LogLines)
		r.fetches.Release(1)
	}
	if r.ctx.Err() != nil {
		return // the next leader tries again
	}
	r.noteFailure(log, err)
	r.update(func(known *detect.Known) ([]detect.Notice, bool) {
		return known.ObserveLogTail(log, text, time.Now()), false
	})
}

func (r *logReader) noteFailure(log detect.Log, err error) {
	if apierrors.IsForbidden(err) {
		r.warnings.once(readLogs.resource, "cannot read logs, so causes have no log tail, and printed progress goes unreported",
			"err", readLogs.explain(err, log.Namespace))
	} else if err != nil {
		r.log.Debug("cannot read a log", "pod", log.Namespace+"/"+log.Pod, "container", log.Container, "err", err)
	}
}

// followProgress reads until ctx ends. It opens the log again if the stream breaks.
func (r *logReader) followProgress(ctx context.Context, log detect.Log) {
	if !r.streams.TryAcquire(1) {
		r.warnings.once("streams", "too many Jobs print their progress at once; the others wait their turn", "limit", maxProgressStreams)
		if r.streams.Acquire(ctx, 1) != nil {
			return
		}
	}
	defer r.streams.Release(1)
	newest := make(chan detect.Printed, 1)
	r.reading.Go(func() { r.passOn(ctx, log.JobUID, newest) })
	var since time.Time
	for pause := firstStreamPause; ; pause = min(2*pause, longestStreamPause) {
		for line, err := range r.logSource(log).Follow(ctx, since, progressBacklog, maxProgressLineBytes) {
			if err != nil {
				r.noteFailure(log, err)
				break
			}
			since, pause = line.At, firstStreamPause
			if progress, isProgress := detect.ReadProgress(line.Text); isProgress && !line.Cut {
				offer(newest, detect.Printed{Progress: progress, At: line.At.UTC()})
			}
		}
		if !feed.Sleep(ctx, pause) {
			return
		}
	}
}

func (r *logReader) passOn(ctx context.Context, jobUID string, newest <-chan detect.Printed) {
	for {
		select {
		case <-ctx.Done():
			return
		case printed := <-newest:
			feed.Sleep(ctx, progressGather)
			select {
			case printed = <-newest:
			default:
			}
			r.update(func(known *detect.Known) ([]detect.Notice, bool) {
				return known.ObservePrinted(jobUID, printed, time.Now()), false
			})
		}
	}
}
