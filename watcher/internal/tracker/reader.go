package tracker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// fetchTime bounds one request, with its wait for a turn.
const fetchTime = 5 * time.Second

// reader carries out the rules' requests, off the tracker's lock.
type reader struct {
	*Tracker
	ctx     context.Context
	reading sync.WaitGroup
	// Each kind of request takes its own turns, so that a slow kind holds up no other.
	tails, streams, namespaces, events, surveys *semaphore.Weighted
	// following holds, by Job UID, what stops the stream of its log. The tracker's lock guards it.
	following map[string]context.CancelFunc
}

func newReader(ctx context.Context, t *Tracker) *reader {
	return &reader{
		Tracker: t, ctx: ctx, following: map[string]context.CancelFunc{},
		tails: semaphore.NewWeighted(maxTailFetches), streams: semaphore.NewWeighted(maxProgressStreams),
		namespaces: semaphore.NewWeighted(maxNamespaceLookups), events: semaphore.NewWeighted(maxEventLookups), surveys: semaphore.NewWeighted(maxSurveys),
	}
}

// start begins the reads that the rules ask for, and does not wait. The caller holds the tracker's lock.
func (r *reader) start(asked *evaluator.Output) {
	for _, log := range asked.Tails {
		r.reading.Go(func() { r.fetchTail(log) })
	}
	for _, log := range asked.LastPrinted {
		r.reading.Go(func() { r.fetchLastProgress(log) })
	}
	for _, probe := range asked.Probes {
		r.reading.Go(func() { r.findProbe(probe) })
	}
	for _, name := range asked.Namespaces {
		r.reading.Go(func() { r.readNamespace(name) })
	}
	for _, watch := range asked.Surveys {
		r.reading.Go(func() { r.survey(watch) })
	}
	r.follow(asked.Follow)
}

func (r *reader) wait() { r.reading.Wait() }

// fetch runs read in its turn, and then gives the rules the answer, whether or not read has failed.
func (r *reader) fetch(turns *semaphore.Weighted, read func(context.Context) error, answer func() evaluator.Output) error {
	ctx, cancel := context.WithTimeout(r.ctx, fetchTime)
	defer cancel()
	err := turns.Acquire(ctx, 1)
	if err == nil {
		err = read(ctx)
		turns.Release(1)
	}
	if r.ctx.Err() == nil { // or else the next leader tries again
		r.update(answer)
	}
	return err
}
