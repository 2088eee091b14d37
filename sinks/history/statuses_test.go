package history_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/event"
)

// watcher stands for one install. Each of its series has the state that it was last given, and the run of that event.
type watcher struct {
	*dispatch.Dispatcher
	mu       sync.Mutex
	statuses map[event.SeriesKey]event.Status
	runs     map[event.SeriesKey]event.Data
	log      strings.Builder
}

func startWatcher(t *testing.T, instance, path, match string) *watcher {
	w := &watcher{statuses: map[event.SeriesKey]event.Status{}, runs: map[event.SeriesKey]event.Data{}}
	config := testkit.File(t, fmt.Sprintf("cluster: prod\ninstance: {namespace: ops, name: %s}\nsinks: [{name: history, history: {sqlite: %q}, match: {%s}}]", instance, path, match))
	var err error
	_, w.Dispatcher, err = dispatch.Load(config, dispatch.Options{Kinds: []sinks.Kind{history.Kind()}, Log: slog.New(slog.NewTextHandler(w, nil))})
	testkit.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { w.Run(t.Context()) })
	t.Cleanup(func() { running.Wait(); testkit.Must(t, w.Close()) })
	w.Follow(w)
	return w
}

func (w *watcher) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *watcher) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), text)
}

// see forgets the series if the state is empty.
func (w *watcher) see(job storetest.Job, eventType event.Type, state event.State) {
	e := job.Event(eventType)
	w.Accept(event.Notice{Event: e})
	w.mu.Lock()
	defer w.mu.Unlock()
	key := e.Data.SeriesKey()
	w.statuses[key], w.runs[key] = storetest.Status(e, state), e.Data
	if state == "" {
		delete(w.statuses, key)
	}
	w.Touch([]event.SeriesKey{key})
}

func (w *watcher) SeriesKeys() []event.SeriesKey {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.statuses))
}

func (w *watcher) Statuses(keys []event.SeriesKey) (statuses []event.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		status, isKnown := w.statuses[key]
		status.SeriesKey, status.Revision, status.Forgotten = key, time.Now().UnixMicro(), !isKnown
		statuses = append(statuses, status)
	}
	return statuses
}

func (w *watcher) UnfinishedRuns(keys []event.SeriesKey) (runs []event.UnfinishedRun) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		if status := w.statuses[key]; status.Running > 0 {
			runs = append(runs, event.UnfinishedRun{Data: w.runs[key], IsStuck: status.State == event.StateStuck})
		}
	}
	return runs
}

func named(name string) storetest.Job {
	return storetest.Job{Name: name, UID: name, CreatedAt: time.Now()}
}

// wantShown takes each series as "NAME STATE OUTCOME", with that of its one run, and then the notices.
func wantShown(t *testing.T, path string, after time.Duration, want ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	reader := storetest.Open(t, store.Options{SQLite: path, ReadOnly: true})
	list, err := reader.SeriesList(t.Context(), store.Everything(), store.SeriesFilter{}, store.Page{})
	testkit.Must(t, err)
	var got []string
	for _, series := range list.Items {
		outcome := event.Outcome("none")
		if run, err := reader.Run(t.Context(), store.Everything(), series.Name); !errors.Is(err, store.ErrNotFound) {
			testkit.Must(t, err)
			outcome = run.Job.Outcome
		}
		got = append(got, fmt.Sprint(series.Name, " ", series.State, " ", outcome))
	}
	notices, err := reader.Notices(t.Context(), store.Everything(), time.Now(), time.Time{})
	testkit.Must(t, err)
	for _, n := range notices {
		got = append(got, string(n.Reason))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the history shows %q, want %q", got, want)
	}
}

func TestADatabaseThatIsRestoredOrDeletedIsPutRightWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "history.db")
		w := startWatcher(t, "a", path, "")
		w.see(named("freed"), event.JobStuck, event.StateStuck)
		w.see(named("breaks"), event.JobStarted, event.StateRunning)
		wantShown(t, path, 5*time.Second, "freed stuck unfinished", "breaks running unfinished")
		dump := map[string][]byte{}
		for _, file := range []string{path, path + "-wal"} {
			content, err := os.ReadFile(file)
			testkit.Must(t, err)
			dump[file] = content
		}
		w.see(named("freed"), event.JobSucceeded, "")
		w.see(named("breaks"), event.JobFailed, event.StateFailing)
		w.see(named("new"), event.JobStarted, event.StateRunning)
		wantShown(t, path, 10*time.Minute, "breaks failing failed", "new running unfinished", "freed ok succeeded")

		empty := func() {
			for _, suffix := range []string{"", "-wal", "-shm"} {
				testkit.Must(t, os.Remove(path+suffix))
			}
		}
		empty()
		for file, content := range dump {
			testkit.Must(t, os.WriteFile(file, content, 0o600))
		}
		wantShown(t, path, 5*time.Second, "breaks failing failed", "new running unfinished", "freed unknown unknown")
		empty()
		wantShown(t, path, 5*time.Second, "breaks failing none", "new running unfinished")
		if count := w.logged("older than what was written"); count != 2 {
			t.Errorf("it has logged %d restores", count)
		}
	})
}

func TestTwoInstallsAreWarnedOnlyIfTheyWriteTheSameSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "history.db")
		a := startWatcher(t, "a", path, "")
		a.see(named("first"), event.JobStuck, event.StateStuck)
		time.Sleep(time.Minute)
		b, elsewhere := startWatcher(t, "b", path, ""), named("second")
		elsewhere.Namespace = "shop"
		b.see(elsewhere, event.JobStarted, event.StateRunning)
		wantShown(t, path, 6*time.Minute, "first stuck unfinished", "second running unfinished")
		b.see(named("first"), event.JobStuck, event.StateStuck)
		wantShown(t, path, 2*time.Minute, "first stuck unfinished", "second running unfinished", "SharedSeries")
		if counts := []int{a.logged("two installs"), b.logged("two installs")}; !slices.Equal(counts, []int{1, 1}) {
			t.Errorf("they have warned %v times", counts)
		}
	})
}

func TestAHistoryWithASelectorHasOnlyTheSeriesThatItMatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "history.db")
		w, own := startWatcher(t, "a", path, "selector: team=x"), named("own")
		own.Labels = map[string]string{"team": "x"}
		time.Sleep(5 * time.Second)
		w.see(own, event.JobStarted, event.StateRunning)
		w.see(named("other"), event.JobStuck, event.StateStuck)
		wantShown(t, path, time.Second, "own running unfinished")
		wantShown(t, path, 6*time.Minute, "own running unfinished")
	})
}

// The events wait for longer than the statuses, since their queue backs off further.
func TestARunIsNotClosedWhileItsVerdictWaitsInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		volume := filepath.Join(t.TempDir(), "volume")
		path := filepath.Join(volume, "history.db")
		testkit.Must(t, os.Mkdir(volume, 0o700))
		w := startWatcher(t, "a", path, "")
		w.see(named("job"), event.JobStarted, event.StateRunning)
		time.Sleep(time.Minute)
		testkit.Must(t, os.Rename(volume, volume+".away"))
		w.see(named("job"), event.JobSucceeded, "")
		time.Sleep(20 * time.Minute)
		testkit.Must(t, os.Rename(volume+".away", volume))
		reader, sawItBehind := storetest.Open(t, store.Options{SQLite: path, ReadOnly: true}), false
		for outcome := event.OutcomeUnfinished; outcome != event.OutcomeSucceeded; time.Sleep(100 * time.Millisecond) {
			run, err := reader.Run(t.Context(), store.Everything(), "job")
			testkit.Must(t, err)
			if outcome = run.Job.Outcome; outcome == event.OutcomeUnknown {
				t.Fatal("the run was closed ahead of its verdict")
			}
			notices, err := reader.Notices(t.Context(), store.Everything(), time.Now(), time.Time{})
			testkit.Must(t, err)
			sawItBehind = sawItBehind || len(notices) > 0
		}
		if !sawItBehind {
			t.Error("nothing said that the history was behind")
		}
		wantShown(t, path, 5*time.Second, "job ok succeeded")
	})
}
