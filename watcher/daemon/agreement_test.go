package daemon

import (
	"cmp"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/sinks/pagersim"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const usualWorlds = 8

var worlds = flag.Uint64("worlds", usualWorlds, "how many histories the agreement test runs")

const (
	// patience is how long a run may be stuck, or may run if it has a limit. promise is a CronJob's jobherald/success-within.
	patience, promise = 10 * time.Second, 2 * time.Minute
	day               = 24 * time.Hour
)

// TestAgreement plays random histories to a real replica with a history on SQLite. Each time that things have settled, the pagers,
// the saved state that `alert list` reads, the API and the metrics must agree with each other, and with what has really happened.
func TestAgreement(t *testing.T) {
	reached, played := map[string]int{}, 0
	for seed := range *worlds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			played++
			synctest.Test(t, func(t *testing.T) { newWorld(t, seed, reached).play() })
		})
	}
	t.Log(reached)
	for _, wanted := range []string{
		"failing", "stuck", "overdue", "stale", "missed", "flapping", "silenced", "acknowledged", "found open", "told after a silence", "remind", "expire",
		event.EndedResolved, event.EndedIgnored, event.EndedOutOfScope, event.EndedSeriesChanged, event.EndedDeleted, event.EndedNamespaceDeleted,
		"a crash before the save", "a refused page", "a pager back", "a restored history", "a CronJob created again",
	} {
		if played >= usualWorlds && !t.Failed() && reached[wanted] == 0 {
			t.Errorf("the random steps never reach %q", wanted)
		}
	}
}

// world is a cluster, one install of jobherald in it, and the people who use that.
type world struct {
	*model
	worldCluster
	dir        string
	selector   string
	pagers     []*pager
	pagersEver int
	// Only some worlds have a history, which doubles their cost.
	hasHistory bool
	backup     []byte
	// resolvedAt holds when a person last resolved each series.
	resolvedAt map[event.SeriesKey]time.Time
	// settled is how things stood when nothing was last under way.
	settled settled

	dispatcher *dispatch.Dispatcher
	api        *history.Handler
	registry   *prometheus.Registry

	// The model's lock guards these, and the pagers' records.
	reached map[string]int
	story   []string
}

func newWorld(t *testing.T, seed uint64, reached map[string]int) *world {
	t.Helper()
	w := &world{
		model:        &model{T: t, random: rand.New(rand.NewPCG(seed, 2)), gentle: seed%3 == 0, store: ledgertest.NewMemory()},
		worldCluster: worldCluster{deletedAt: map[string]time.Time{}, createdAt: map[string]time.Time{}},
		dir:          t.TempDir(), resolvedAt: map[event.SeriesKey]time.Time{}, reached: reached, hasHistory: seed%4 == 1,
	}
	w.changeLog = &changeLog{objects: map[types.UID]object{}, changed: make(chan struct{}), failList: func(string) bool { return false }}
	for i := range pagerFilters {
		w.addPager(i)
	}
	return w
}

func (w *world) play() {
	defer func() {
		w.exit(true)
		if w.Failed() {
			w.Log("\n" + strings.Join(w.story, "\n"))
		}
	}()
	for range 25 {
		w.pause()
		w.changeCluster()
	}
	w.start()
	for range 8 {
		w.settle()
		if w.oneIn(6) {
			w.passDays(4)
		}
		for range 25 {
			w.step()
			w.pause()
		}
	}
	w.settle()
	w.mendAll()
	w.settle()
	w.passDays(45)
	w.passDays(400) // for what is only remembered
	w.checkNothingIsLeft()
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }

// pause gives each step a second of its own, as Kubernetes has no finer stamps.
func (w *world) pause() {
	time.Sleep(time.Second + time.Duration(w.random.IntN(1500))*time.Millisecond)
}

// note adds a line to the story that a failure prints.
func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, time.Now().UTC().Format("Jan 2 15:04:05.0 ")+fmt.Sprintf(format, args...))
}

func (w *world) reach(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reached[what]++
}

func (w *world) step() {
	switch roll := w.random.IntN(100); {
	case w.stop == nil && roll < 25:
		w.start()
	case roll < 3:
		w.exit(true)
	case roll < 6 && !w.gentle && w.stop != nil:
		w.crashAfterAChange()
	case roll < 8:
		w.exit(true)
		w.selector = pick(w, "", "tier=prod")
		w.note("the selector becomes %q", w.selector)
		w.noteKeys()
		w.start()
	case roll < 11 && w.hasHistory:
		w.replaceHistory()
	case roll < 20:
		w.changePagers()
	case roll < 30:
		w.mark()
	default:
		w.changeCluster()
	}
}

func (w *world) crashAfterAChange() {
	w.changeRun()
	time.Sleep(time.Duration(w.random.IntN(30)) * time.Millisecond)
	synctest.Wait()
	w.exit(false)
	if w.replica.hasUnsavedChanges {
		w.reach("a crash before the save")
	}
}

func (w *world) historyPath() string { return filepath.Join(w.dir, "history.db") }

func (w *world) writeConfig() string {
	file := fmt.Sprintf("watch: {stuckAfter: %s, missedAfter: %[1]s, selector: %q}\nsinks:\n- {name: log, console: }\n", patience, w.selector)
	if w.hasHistory {
		file = fmt.Sprintf("api: {anonymous: true}\n%s- {name: history, history: {sqlite: %q}}\n", file, w.historyPath())
	}
	for _, p := range w.pagers {
		if !p.isRemoved {
			file += fmt.Sprintf("- {name: %s, pager: {service: %[1]s}, alerts: {repeatAfter: 5s, remindAfter: 1m}, %s}\n", p.name, pagerFilters[p.filter].yaml)
		}
	}
	path := filepath.Join(w.dir, "config.yaml")
	w.must(os.WriteFile(path, []byte(file), 0o600))
	return path
}

// start runs a new process, which leads.
func (w *world) start() {
	w.note("START")
	w.registry = prometheus.NewRegistry()
	cfg, dispatcher, err := dispatch.Load(w.writeConfig(), dispatch.Options{Kinds: []sinks.Kind{pagersim.Kind(w.receive), history.Kind(), console.Kind()}, Metrics: w.registry})
	w.must(err)
	env, err := tracker.NewEnv(cfg, slog.New(slog.DiscardHandler), w.registry)
	w.must(err)
	env.Cluster = w.changeLog.cluster()
	env.Cluster.Namespace = w.getNamespace
	env.Cluster.Events = func(namespace string) feed.Source[*corev1.Event] {
		return sourceOf(w.changeLog, "events", namespace, &corev1.Event{})
	}
	if w.hasHistory && w.api == nil { // like `jobherald serve`, it outlasts the daemon
		w.api, err = history.NewHandler(cfg, history.HandlerOptions{ReadOnly: true})
		w.must(err)
		w.Cleanup(func() { w.must(w.api.Close()) })
	}
	for _, c := range w.liveCrons() {
		c.wasSeen = true
	}
	w.replicas++
	w.dispatcher, w.replica = dispatcher, &replica{
		Env: env, ready: func() {}, silenceFailure: func() (time.Time, error) { return time.Time{}, nil },
		marks: &w.marks, outbox: dispatcher, ledger: ledger.New(w.store, fmt.Sprint("replica-", w.replicas)),
	}
	w.lead(false)
}

// exit ends the process, if one runs.
func (w *world) exit(isClean bool) {
	if w.stop != nil {
		w.note("EXIT, clean: %t", isClean)
		w.resign(isClean)
		w.must(w.dispatcher.Close())
	}
}

// passDays has no leader meanwhile, whose polling would take long to play. Nothing but time ends an alert then.
func (w *world) passDays(days int) {
	time.Sleep(30 * time.Second) // a success that only its CronJob shows counts after a minute
	w.exit(true)
	time.Sleep(time.Duration(days) * day)
	w.noteDaysPassed()
	w.start()
	w.retirePagers()
	w.settled.onlyTimePasses = true
	w.settle()
}

// replaceHistory takes a backup, or puts that or nothing in the history's place.
func (w *world) replaceHistory() {
	synctest.Wait()
	if w.backup == nil {
		w.note("the history is backed up")
		w.backup = w.dumpHistory()
		return
	}
	if w.oneIn(3) {
		w.note("the history is deleted")
		w.must(os.RemoveAll(w.historyPath()))
		return
	}
	w.note("the history is restored")
	w.reach("a restored history")
	w.must(os.WriteFile(w.historyPath()+".new", w.backup, 0o600))
	w.must(os.Rename(w.historyPath()+".new", w.historyPath()))
}

func (w *world) load() ledger.State {
	loaded, err := ledger.New(w.store, "").Load(w.Context())
	w.must(err)
	return loaded
}

func (w *world) overview() status.Overview { return evaluator.OverviewOf(*w.savedState()) }

// mark does what `silence add`, `silence remove`, `alert ack` and `alert resolve` do.
func (w *world) mark() {
	marks, overview := *w.marks.Marks(), w.overview()
	switch roll := w.random.IntN(10); {
	case roll < 2:
		silence := config.Silence{Match: config.SilenceMatch{Namespaces: config.Patterns{pick(w, worldNamespaces...)}}, EndsAt: w.aWhileFromNow(), By: "ann"}
		w.note("%s is silenced until %s", silence.Match.Namespaces, silence.EndsAt.Format(time.TimeOnly))
		marks.Silences = append(slices.Clip(marks.Silences), silence)
	case roll < 3:
		w.note("the silences are removed")
		marks.Silences = nil
		w.locked(func() { w.settled.silences = nil })
	case len(overview.Alerts) > 0:
		key, verb := pick(w, overview.Alerts...).Key(), pick(w, event.VerbAcknowledge, event.VerbResolve)
		w.note("%s %s", verb, key)
		marks.Actions = append(slices.Clip(marks.Actions), status.Action{
			Verb: verb, Namespace: key.Namespace, Series: key.Name, Kind: key.Kind, Revision: overview.Revision, By: "ann", At: time.Now().UTC().Truncate(time.Second),
		})
		if verb == event.VerbResolve {
			w.resolvedAt[key] = time.Now()
		}
	}
	w.marks.Store(&marks)
}

func (w *world) aWhileFromNow() time.Time {
	return time.Now().Add(time.Duration(20+w.random.IntN(240)) * time.Second).UTC().Truncate(time.Second)
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// settle ends the outages, and waits until all agree. That takes more than one look if something has only just fallen due.
func (w *world) settle() {
	if w.stop == nil {
		w.start()
	}
	for _, p := range w.pagers {
		w.locked(func() { p.isDown = false })
	}
	var faults []string
	for _, wait := range []time.Duration{35, 7, 7, 30, 7} {
		time.Sleep(wait * time.Second)
		synctest.Wait()
		overview := w.overview()
		alerts := map[event.SeriesKey]*event.AlertDetail{}
		for _, alert := range overview.Alerts {
			alerts[alert.Key()] = alert
		}
		faults = slices.Concat(w.checkTruth(alerts), w.checkMarks(alerts), w.checkPagers(alerts), w.checkAPI(overview, alerts), w.checkMetrics(alerts))
		if len(faults) == 0 && !w.Failed() {
			w.note("settled: %v", slices.SortedFunc(maps.Keys(alerts), func(a, b event.SeriesKey) int { return cmp.Compare(a.String(), b.String()) }))
			w.noteSettled(alerts)
			return
		}
	}
	w.Fatal(strings.Join(faults, "\n"))
}
