package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/nats/internal/kv"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// renewalsPerKeep is how often what is open is looked at within the time that the bucket keeps a value.
	renewalsPerKeep = 4
)

// kvSink is a sink with a bucket, which takes the statuses too.
type kvSink struct {
	*sink
	// keep is the bucket's own time, as a time.Duration, whatever the settings say.
	keep atomic.Int64

	mu sync.Mutex
	// created and written are the bucket's age and revision as of the last status that was put there.
	created time.Time
	written uint64
	// The sink's problem is that of its writes, or else that of Reconcile.
	writeErr, reconcileErr error
}

var _ extension.StatusKeeper = (*kvSink)(nil)

// WriteStatuses first asks whether the bucket still has what it was given.
func (s *kvSink) WriteStatuses(ctx context.Context, leader extension.Leader, statuses []event.Status) (refused []event.SeriesKey, err error) {
	isLost, err := s.isLost(ctx)
	if isLost {
		s.log.Warn("the bucket has lost what was written to it; it is filled again with what is open", "bucket", s.bucket.Bucket)
		return nil, extension.ErrStatusesLost
	}
	if err == nil {
		err = s.each(ctx, len(statuses), func(ctx context.Context, bucket jetstream.KeyValue, i int) error {
			revision, isRefused, err := kv.PutStatus(ctx, bucket, leader, &statuses[i])
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.written = max(s.written, revision); isRefused {
				refused = append(refused, statuses[i].SeriesKey)
			}
			return err
		})
	}
	s.note(ctx, leader, &s.writeErr, err)
	return refused, err
}

// isLost is true once for a bucket that has been created anew, emptied, or restored from a backup.
func (s *kvSink) isLost(ctx context.Context) (isLost bool, err error) {
	var info *jetstream.StreamInfo
	err = s.attempt(ctx, func(ctx context.Context, conn *connection) (err error) {
		info, err = s.bucket.info(ctx, conn)
		return err
	})
	if err != nil {
		return false, err
	}
	s.keep.Store(int64(info.Config.MaxAge))
	s.mu.Lock()
	defer s.mu.Unlock()
	// Deleting the oldest key of all can look like this too, which only costs a round of writes.
	isLost = s.written > 0 && (!info.Created.Equal(s.created) || info.State.LastSeq < s.written || info.State.FirstSeq > s.written)
	if s.created = info.Created; isLost {
		s.written = 0
	}
	return isLost, nil
}

// each calls do for 0 to count-1, several at once, and each within the sink's timeout.
func (s *kvSink) each(ctx context.Context, count int, do func(ctx context.Context, bucket jetstream.KeyValue, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i := 0; i < count && ctx.Err() == nil && running.Err() == nil; i++ { // only ctx knows at once that the Lease has run out
		group.Go(func() error {
			return s.inBucket(running, func(ctx context.Context, bucket jetstream.KeyValue) error { return do(ctx, bucket, i) })
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (s *kvSink) note(ctx context.Context, leader extension.Leader, last *error, err error) {
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*last = err
	if err = cmp.Or(s.writeErr, s.reconcileErr); err != nil {
		err = fmt.Errorf("the bucket is not being kept up to date: %w", err)
	}
	leader.ShowProblem(err)
}

// Reconcile gives each open run a key, and deletes the series that the watcher lacks. It then writes what is open again before that expires.
func (s *kvSink) Reconcile(ctx context.Context, leader extension.Leader, source event.StatusSource, touch func([]event.SeriesKey)) {
	for ctx.Err() == nil {
		err := s.keepOpenRuns(ctx, leader, source, touch)
		if err == nil {
			err = s.touchForgotten(ctx, leader, source, touch)
		}
		s.note(ctx, leader, &s.reconcileErr, err)
		switch keep := time.Duration(s.keep.Load()); {
		case err != nil:
			clock.Sleep(ctx, maintainInterval)
		case keep == 0:
			return
		case clock.Sleep(ctx, keep/renewalsPerKeep):
			touch(source.SeriesKeys())
		}
	}
}

// keepOpenRuns lets the queue go first, which has the real events.
func (s *kvSink) keepOpenRuns(ctx context.Context, leader extension.Leader, source event.StatusSource, touch func([]event.SeriesKey)) error {
	if err := leader.AwaitEvents(ctx); err != nil {
		return err
	}
	renewAfter := time.Duration(s.keep.Load()) / 2
	for keys := range extension.SeriesInChunks(source) {
		statuses := slices.DeleteFunc(source.Statuses(keys), func(status event.Status) bool { return !leader.Matches(&status) })
		events := kv.OpenRuns(statuses, source.UnfinishedRuns(keys))
		if err := s.each(ctx, len(events), func(ctx context.Context, bucket jetstream.KeyValue, i int) error {
			isNew, err := kv.KeepOpen(ctx, bucket, &events[i], renewAfter)
			if isNew { // its key may be what shows that the sink's match covers its series
				touch([]event.SeriesKey{events[i].Data.SeriesKey()})
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *kvSink) touchForgotten(ctx context.Context, leader extension.Leader, source event.StatusSource, touch func([]event.SeriesKey)) error {
	var own []event.SeriesKey
	err := s.inBucket(ctx, func(ctx context.Context, bucket jetstream.KeyValue) (err error) {
		own, err = kv.OwnSeries(ctx, bucket, leader)
		return err
	}, "$JS.API.CONSUMER.CREATE."+s.bucket.streamName())
	known := map[event.SeriesKey]bool{}
	for _, key := range source.SeriesKeys() {
		known[key] = true
	}
	touch(slices.DeleteFunc(own, func(key event.SeriesKey) bool { return known[key] }))
	return err
}
