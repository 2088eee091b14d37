// Package statuses brings the status of each series to a sink that stores it. It holds only keys, and saves nothing: each term begins with all of them.
package statuses

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	batchSize = 250
	// maxTouched bounds the memory during an outage. Beyond it, a full round takes the place of the keys.
	maxTouched = 20_000
	// gatherFor follows a write, so that a storm of changes shares a few writes.
	gatherFor = 100 * time.Millisecond
	// askEvery is how often an idle sink is asked whether it still has its statuses, and is offered again those that it refused.
	askEvery = 2 * time.Second
)

// Writer holds the series whose status one sink has yet to take. The zero value is idle.
type Writer struct {
	mu sync.Mutex
	// wake is nil while it is idle.
	wake    chan struct{}
	touched map[event.SeriesKey]bool
	// waiting has the keys of touched, the oldest first.
	waiting []touch
	// needsRound is set until a full round begins, and isInRound from then until it has been written.
	needsRound, isInRound bool
	// failingSince is zero while writes work.
	failingSince time.Time
}

type touch struct {
	key event.SeriesKey
	at  time.Time
}

// Touch never waits for the sink. It does nothing outside Run, which begins with every series.
func (w *Writer) Touch(keys []event.SeriesKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wake == nil || len(keys) == 0 {
		return
	}
	now := time.Now()
	for _, key := range keys {
		switch {
		case w.touched[key]:
		case len(w.waiting) == maxTouched:
			w.needsRound = true
		default:
			w.touched[key], w.waiting = true, append(w.waiting, touch{key, now})
		}
	}
	chans.Notify(w.wake)
}

// IsBehind reports whether a full round is under way, or a status has waited this long.
func (w *Writer) IsBehind(after time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	since := w.failingSince
	if len(w.waiting) > 0 {
		since = clock.EarlierSet(since, w.waiting[0].at)
	}
	return w.needsRound || w.isInRound || !since.IsZero() && time.Since(since) >= after
}

// Run writes every status to the route's sink, and then each that is touched, until ctx ends.
// It logs no failure, because the sink knows which of them are news.
func (w *Writer) Run(ctx context.Context, source event.StatusSource, r *route.Route, leader extension.Leader) {
	wake := make(chan struct{}, 1)
	w.reset(wake)
	defer w.reset(nil)
	t := &term{Writer: w, source: matching{source, r}, route: r, leader: leader, refused: map[event.SeriesKey]bool{}, stopReconciling: func() {}}
	defer func() { t.stopReconciling() }()
	ask := time.NewTicker(askEvery)
	defer ask.Stop()
	for ctx.Err() == nil {
		keys := t.nextBatch()
		t.write(ctx, keys)
		if len(t.round) > 0 || t.endRound(ctx) || len(keys) == batchSize {
			continue
		}
		if len(keys) > 0 {
			clock.Sleep(ctx, gatherFor)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-ask.C:
			w.Touch(slices.Collect(maps.Keys(t.refused)))
			clear(t.refused)
		}
	}
}

func (w *Writer) reset(wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake, w.touched, w.waiting = wake, map[event.SeriesKey]bool{}, nil
	w.needsRound, w.isInRound, w.failingSince = wake != nil, false, time.Time{}
}

// term is one call of Run.
type term struct {
	*Writer
	source event.StatusSource
	route  *route.Route
	leader extension.Leader
	// round has the series that the full round has yet to reach.
	round           []event.SeriesKey
	refused         map[event.SeriesKey]bool
	stopReconciling func()
}

// nextBatch gives what has changed half of the room during a round, so that neither holds up the other.
func (t *term) nextBatch() (keys []event.SeriesKey) {
	if t.beginRound() {
		t.stopReconciling()
		t.round = t.source.SeriesKeys()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	count := min(len(t.waiting), batchSize-min(len(t.round), batchSize/2))
	for _, oldest := range t.waiting[:count] {
		keys = append(keys, oldest.key)
		delete(t.touched, oldest.key)
	}
	t.waiting = t.waiting[count:]
	count = min(len(t.round), batchSize-count)
	keys, t.round = append(keys, t.round[:count]...), t.round[count:]
	return keys
}

func (t *term) beginRound() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.needsRound || len(t.round) > 0 {
		return false
	}
	t.needsRound, t.isInRound = false, true
	return true
}

// endRound follows a write that has left nothing of the round. It reports whether another is due.
func (t *term) endRound(ctx context.Context) (needsAnother bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isInRound && !t.needsRound {
		var reconciling sync.WaitGroup
		child, cancel := context.WithCancel(ctx)
		reconciling.Go(func() { t.route.Keeper.Reconcile(child, t.leader, t.source, t.Touch) })
		t.stopReconciling = func() { cancel(); reconciling.Wait() }
	}
	t.round, t.isInRound = nil, false
	return t.needsRound
}

// write tries until the sink has taken the statuses, which are fresh at each attempt, or needs all of them again.
func (t *term) write(ctx context.Context, keys []event.SeriesKey) {
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: askEvery, Steps: math.MaxInt}
	for ctx.Err() == nil {
		began := time.Now()
		refused, err := t.attempt(ctx, keys)
		for _, key := range refused {
			t.refused[key] = true
		}
		isLost := errors.Is(err, extension.ErrStatusesLost)
		t.mu.Lock()
		if isLost {
			t.needsRound, t.round = true, nil
		}
		t.failingSince = clock.EarlierSet(t.failingSince, began)
		if err == nil || isLost {
			t.failingSince = time.Time{}
			t.mu.Unlock()
			return
		}
		t.mu.Unlock()
		clock.Sleep(ctx, backoff.Step())
	}
}

func (t *term) attempt(ctx context.Context, keys []event.SeriesKey) (refused []event.SeriesKey, err error) {
	var statuses []event.Status
	if len(keys) > 0 {
		statuses = t.source.Statuses(keys)
		if t.route.MatchesByEvent() { // the sink learns from the events which series are its own
			err = t.leader.AwaitEvents(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return t.route.Keeper.WriteStatuses(ctx, t.leader, statuses)
}
