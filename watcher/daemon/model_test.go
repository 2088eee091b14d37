package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

var seeds = flag.Uint64("seeds", 12, "how many histories the model test runs")

var modelNamespaces = []string{"a", "b"}

// TestModel drives the real feed, rules, ledger and dispatcher through random histories of Jobs, Pods and CronJobs, on synctest's
// clock. The seed decides the Jobs and the faults; the backoff's jitter and the scheduler stay free.
func TestModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newModel(t, seed).run() })
		})
	}
}

type model struct {
	marks modelMarks
	*testing.T
	random *rand.Rand
	// A gentle run has only clean restarts, and so must repeat nothing.
	gentle bool
	config string

	clock     time.Time
	changeLog *changeLog
	jobs      []*modelJob
	cronJobs  map[string]*batchv1.CronJob // by namespace
	store     *ledgertest.Memory
	sinks     [2]*modelSink
	// kind, if set, takes the place of those sinks.
	kind sinks.Kind
	// adapt, if set, may change what each new replica sees of the cluster.
	adapt func(*kube.Cluster)

	savedVersion string
	saved        state.State

	replica  *replica
	replicas int
	ready    atomic.Bool
	stop     func(clean bool) // nil while there is no leader

	mu     sync.Mutex
	faults *rand.Rand // nil while nothing fails by chance
	crash  func()
}

func newModel(t *testing.T, seed uint64) *model {
	t.Helper()
	m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), gentle: seed%4 == 0, store: ledgertest.NewMemory()}
	m.clock = time.Now().AddDate(m.random.IntN(21)-10, 0, 0)
	// Lists of Pods and CronJobs do not fail: events wait for those only a few seconds, and then rightly go without.
	failList := func(resource string) bool { return (resource == "jobs" || resource == "events") && m.chance(10) }
	m.changeLog = &changeLog{objects: map[types.UID]object{}, changed: make(chan struct{}), failList: failList}
	m.sinks = [...]*modelSink{{model: m}, {model: m}}
	m.store.BeforeWrite = func() ledgertest.Fate {
		switch {
		case m.chance(40):
			m.mu.Lock()
			defer m.mu.Unlock()
			m.crash()
		case m.chance(15):
			return ledgertest.IsRefused
		case m.chance(14):
			return ledgertest.LosesItsAnswer
		}
		return ledgertest.Succeeds
	}
	m.config = filepath.Join(t.TempDir(), "config.yaml")
	namespaces := [...]string{"[]", "[a, b]"}[m.random.IntN(2)]
	m.must(os.WriteFile(m.config, []byte("watch: {namespaces: "+namespaces+"}\nsinks: [{name: one, model: }, {name: two, model: }]"), 0o600))
	return m
}

func (m *model) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *model) chance(oneIn int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.faults != nil && m.faults.IntN(oneIn) == 0
}

func (m *model) setFaults(faults *rand.Rand) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = faults
}

func (m *model) run() {
	m.createCronJobs()
	for range 30 {
		m.changeJob()
	}
	for _, l := range m.jobs {
		l.isHistory = l.verdict != ""
		l.deletionMayBeUnknown = l.gone > 0
		l.causeMayBeUnknown = l.podGone > 0
	}
	m.lead(true)
	time.Sleep(time.Second)
	if !m.gentle {
		m.setFaults(rand.New(rand.NewPCG(m.random.Uint64(), 1)))
	}

	for range 300 {
		m.step()
		m.applyLimits()
		time.Sleep(time.Duration(m.random.IntN(3)*m.random.IntN(300)) * time.Millisecond)
		synctest.Wait()
	}

	m.setFaults(nil)
	for _, sink := range m.sinks {
		sink.setDown(false)
	}
	m.resign(true)
	m.lead(true)
	time.Sleep(time.Minute)
	m.resign(true)
	m.applyLimits()
	for _, sink := range m.sinks {
		sink.check()
	}
}

func (m *model) step() {
	switch roll := m.random.IntN(100); {
	case roll < 6:
		m.resign(m.gentle || m.random.IntN(4) == 0)
	case roll < 9:
		m.changeLog.edit(func() { m.changeLog.forgotten = m.changeLog.version() })
	case roll < 13:
		m.sinks[m.random.IntN(len(m.sinks))].setDown(m.random.IntN(2) == 0)
	case roll < 30 && m.stop == nil:
		m.lead(m.random.IntN(3) > 0) // or the same process leads again, as after a lost Lease
	default:
		m.changeJob()
	}
}

// resign ends the term: by a shutdown if clean, and otherwise at once, with no last write.
func (m *model) resign(clean bool) {
	if m.stop != nil {
		m.stop(clean)
		m.stop = nil
	}
}

func (m *model) lead(newProcess bool) {
	if newProcess {
		m.replica = m.newReplica()
	}
	term, crash := context.WithCancel(m.Context())
	m.mu.Lock()
	m.crash = crash
	m.mu.Unlock()
	r, shutdown, ended := m.replica, make(chan struct{}), make(chan error, 1)
	go func() { ended <- r.lead(term, shutdown) }()
	m.stop = func(clean bool) {
		defer crash()
		if clean {
			close(shutdown)
		} else {
			crash()
		}
		if err := <-ended; m.gentle || !errors.Is(err, ErrUnsaved) {
			m.must(err)
		}
	}
}

func (m *model) newReplica() *replica {
	built := 0
	kind := sinks.Kind{Name: "model", Parallel: 3, New: func(sinks.Setup) sinks.Sink {
		built++
		return m.sinks[built-1]
	}}
	if m.kind.New != nil {
		kind = m.kind
	}
	cfg, dispatcher, err := dispatch.Load(m.config, dispatch.Options{Kinds: []sinks.Kind{kind}})
	m.must(err)
	env, err := tracker.NewEnv(cfg, slog.New(slog.DiscardHandler), nil)
	m.must(err)
	env.Cluster = m.changeLog.cluster()
	if m.adapt != nil {
		m.adapt(&env.Cluster)
	}
	m.replicas++
	return &replica{
		Env: env, ready: func() { m.ready.Store(true) }, silenceFailure: func() (time.Time, error) { return time.Time{}, nil },
		marks: &m.marks, outbox: dispatcher, ledger: ledger.New(m.store, fmt.Sprint("replica-", m.replicas)),
	}
}

// savedState loads the state only if it has been saved again.
func (m *model) savedState() *state.State {
	if head, _ := m.store.Head(m.Context()); head.Version != m.savedVersion {
		loaded, err := ledger.New(m.store, "").Load(m.Context())
		m.must(err)
		m.savedVersion, m.saved = head.Version, loaded.Watch.State
	}
	return &m.saved
}

// applyLimits notes which Jobs and Pods have gone while a crash would leave a leader without their history.
func (m *model) applyLimits() {
	saved := m.savedState()
	for _, l := range m.jobs {
		cursor, _ := strconv.Atoi(saved.Cursors[""].Version + saved.Cursors[l.Namespace].Version)
		if cursor < m.changeLog.forgotten && cursor < l.gone {
			l.mayBeUnknown = l.mayBeUnknown || cursor < l.created && !l.recorded
			l.mayBeLost = l.mayBeLost || cursor < l.ended && !l.recorded
			l.deletionMayBeUnknown = true
		}
		podCursor, _ := strconv.Atoi(saved.Cursors[""].Pods + saved.Cursors[l.Namespace].Pods)
		if podCursor < m.changeLog.forgotten && podCursor < l.podEnded && l.podGone > 0 {
			l.causeMayBeUnknown = true
		}
	}
}

// modelMarks stands for the ConfigMap of silences.
type modelMarks struct{ atomic.Pointer[status.Marks] }

func (m *modelMarks) Marks() *status.Marks {
	m.CompareAndSwap(nil, &status.Marks{})
	return m.Load()
}

func (*modelMarks) CatchUp(context.Context) {}
