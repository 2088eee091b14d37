package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// statusRig is a dispatcher between a source of statuses and the sinks that keep them, which all write to one map.
type statusRig struct {
	*testing.T
	*dispatch.Dispatcher
	path string

	mu            sync.Mutex
	now           map[event.SeriesKey]event.State
	kept          map[event.SeriesKey]event.Status
	pulls, writes int
	reconciled    int
	failure       error
	leader        extension.Leader
}

func newStatusRig(t *testing.T, series int, entry string) *statusRig {
	r := &statusRig{T: t, path: filepath.Join(t.TempDir(), "config.yaml"), now: map[event.SeriesKey]event.State{}, kept: map[event.SeriesKey]event.Status{}}
	for i := range series {
		r.now[seriesKey(i)] = event.StateOK
	}
	r.configure(entry)
	newKeeper := func(setup sinks.Setup) sinks.Sink {
		setup.Block.Decode(&struct{ Version int }{})
		return keeper{&scripted{}, r}
	}
	newPlain := func(setup sinks.Setup) sinks.Sink { return newKeeper(setup).(keeper).scripted }
	cfg, d, err := dispatch.Load(r.path, dispatch.Options{Kinds: []sinks.Kind{{Name: "keeper", New: newKeeper}, {Name: "plain", New: newPlain}}})
	if err != nil {
		t.Fatal(err)
	}
	r.Dispatcher, cfg.Instance.Namespace = d, "ops"
	return r
}

func seriesKey(i int) event.SeriesKey {
	return event.SeriesKey{Namespace: fmt.Sprint("ns", i%2), Kind: event.SeriesCronJob, Name: fmt.Sprint("s", i)}
}

func (r *statusRig) configure(entry string) {
	if err := os.WriteFile(r.path, []byte("sinks: [{"+entry+"}]"), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *statusRig) reload(entry string) {
	r.configure(entry)
	if _, err := r.Reload(r.Context()); err != nil {
		r.Fatal(err)
	}
}

func (r *statusRig) lead() (end func()) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(r.Context())
	running.Go(func() { r.Dispatcher.Run(ctx) })
	r.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// locked waits until all else is idle.
func (r *statusRig) locked(do func()) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *statusRig) set(i int, state event.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now[seriesKey(i)] = state
	r.Touch([]event.SeriesKey{seriesKey(i)})
}

func (r *statusRig) wantInStep(when string) {
	r.Helper()
	r.locked(func() {
		for key, state := range r.now {
			if got := r.kept[key].State; got != state {
				r.Fatalf("%s, %s is kept as %q, want %q", when, key, got, state)
			}
		}
	})
}

func (r *statusRig) lag() extension.Lag {
	var leader extension.Leader
	r.locked(func() { leader = r.leader })
	return leader.Lag()
}

func (r *statusRig) SeriesKeys() []event.SeriesKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulls++
	return slices.Collect(maps.Keys(r.now))
}

func (r *statusRig) Statuses(keys []event.SeriesKey) (statuses []event.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulls++
	for _, key := range keys {
		statuses = append(statuses, event.Status{SeriesKey: key, State: r.now[key], Revision: time.Now().UnixMicro()})
	}
	return statuses
}

func (r *statusRig) UnfinishedRuns([]event.SeriesKey) []event.UnfinishedRun { return nil }

type keeper struct {
	*scripted
	rig *statusRig
}

func (k keeper) WriteStatuses(_ context.Context, leader extension.Leader, statuses []event.Status) (refused []event.SeriesKey, err error) {
	r := k.rig
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader, err = leader, r.failure; errors.Is(err, extension.ErrStatusesLost) {
		r.failure = nil
	}
	if err != nil || len(statuses) == 0 {
		return nil, err
	}
	r.writes++
	for _, status := range statuses {
		if r.kept[status.SeriesKey].Revision > status.Revision {
			refused = append(refused, status.SeriesKey)
		} else {
			r.kept[status.SeriesKey] = status
		}
	}
	return refused, nil
}

func (k keeper) Reconcile(context.Context, extension.Leader, event.StatusSource, func([]event.SeriesKey)) {
	k.rig.mu.Lock()
	defer k.rig.mu.Unlock()
	k.rig.reconciled++
}

func TestEveryStatusIsGivenOutAgainWhenASinkMayLackSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 600, "name: hook, plain: {}")
		end := r.lead()
		r.Follow(r)
		r.set(0, event.StateFailing)
		wantRounds := func(when string, rounds int) {
			t.Helper()
			time.Sleep(5 * time.Second)
			r.locked(func() {
				if r.reconciled != rounds || (rounds == 0) != (r.pulls == 0) {
					t.Fatalf("%s: %d rounds and %d pulls, want %d rounds", when, r.reconciled, r.pulls, rounds)
				}
			})
		}
		again := func(when string, rounds int, cause func()) {
			t.Helper()
			r.locked(func() { clear(r.kept) })
			cause()
			wantRounds(when, rounds)
			r.wantInStep(when)
		}
		wantRounds("without such a sink", 0)
		again("for a new sink", 1, func() { r.reload("name: db, keeper: {}") })
		again("for a replaced sink", 2, func() { r.reload("name: db, keeper: {version: 2}") })
		again("for another match", 3, func() { r.reload("name: db, keeper: {version: 2}, match: {namespaces: [ns*]}") })
		r.reload("name: db, keeper: {version: 2}, match: {namespaces: [ns*]}")
		wantRounds("after a reload that changes nothing", 3)
		again("for an older database", 4, func() { r.locked(func() { r.failure = extension.ErrStatusesLost }) })
		end()
		r.lead()
		wantRounds("before the next term has caught up", 4)
		again("in the next term", 5, func() { r.Follow(r) })
		if r.leader.Instance != "ops/jobherald" {
			t.Errorf("the instance is %q", r.leader.Instance)
		}
	})
}

func TestAStatusIsWrittenAtOnceAndAStormSharesWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 1, "name: db, keeper: {}")
		r.lead()
		r.Follow(r)
		time.Sleep(time.Second)
		r.set(0, event.StateStuck)
		r.wantInStep("with no time gone by")
		for i := range 1000 {
			r.set(i%50, event.States()[i%7])
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		r.wantInStep("after a storm")
		if r.writes > 15 {
			t.Errorf("1,000 changes in a second took %d writes", r.writes)
		}
	})
}

func TestStatusesOutlastAnOutage(t *testing.T) {
	for _, changes := range []int{3, 25_000} { // more than are remembered one by one
		synctest.Test(t, func(t *testing.T) {
			r := newStatusRig(t, 1, "name: db, keeper: {}")
			r.lead()
			r.Follow(r)
			r.locked(func() { r.failure = errDown })
			if lag := r.lag(); lag != (extension.Lag{}) {
				t.Errorf("a sink that is in step has %+v", lag)
			}
			for i := range changes {
				r.set(i, event.StateFailing)
			}
			time.Sleep(time.Minute)
			r.set(0, event.StateStale)
			r.locked(func() { r.failure = nil })
			if !r.lag().IsBehind {
				t.Error("it is not behind during the outage")
			}
			time.Sleep(5 * time.Second)
			r.wantInStep("after the outage")
			if r.lag().IsBehind {
				t.Error("it is still behind")
			}
		})
	}
}

func TestAStatusThatIsRefusedIsOfferedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 1, "name: db, keeper: {}")
		r.kept[seriesKey(0)] = event.Status{State: event.StateStuck, Revision: time.Now().Add(10 * time.Second).UnixMicro()}
		r.lead()
		r.Follow(r)
		time.Sleep(15 * time.Second)
		r.wantInStep("once the clock has passed the last leader's")
	})
}

func TestASinkLearnsNothingOfOtherNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 4, "name: db, keeper: {}, match: {namespaces: [ns0]}")
		r.lead()
		r.Follow(r)
		synctest.Wait()
		r.set(1, event.StateFailing)
		time.Sleep(time.Second)
		r.locked(func() {
			if touched := r.kept[seriesKey(1)]; len(r.kept) != 3 || !touched.Forgotten || touched.State.IsTrouble() {
				t.Errorf("it keeps %v", r.kept)
			}
		})
	})
}
