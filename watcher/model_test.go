package watcher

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

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

var seeds = flag.Uint64("seeds", 24, "how many histories the model test runs")

var modelNamespaces = []string{"a", "b"}

// TestModel drives the real feed, rules, ledger and dispatcher through random Job histories, on synctest's
// clock. The seed decides the Jobs and the faults; the backoff's jitter and the scheduler stay free.
func TestModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newModel(t, seed).run() })
		})
	}
}

type model struct {
	*testing.T
	random *rand.Rand
	// A gentle run has only clean restarts, and so must repeat nothing.
	gentle bool
	config string

	clock   time.Time
	history *history
	lives   []*life
	store   *ledgertest.Memory
	sinks   [2]*modelSink

	savedVersion string
	savedCursors map[string]detect.Cursor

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
	m.history = &history{jobs: map[string]*batchv1.Job{}, changed: make(chan struct{}), failList: func(string) bool { return m.chance(10) }}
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
	for range 30 {
		m.changeAJob()
	}
	for _, l := range m.lives {
		l.isHistory = l.verdict != ""
		l.deletionMayBeUnknown = l.gone > 0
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
	for _, sink := range m.sinks {
		sink.check()
	}
}

func (m *model) step() {
	switch roll := m.random.IntN(100); {
	case roll < 6:
		m.resign(m.gentle || m.random.IntN(4) == 0)
	case roll < 9:
		m.history.edit(func() { m.history.forgotten = m.history.version() })
	case roll < 13:
		m.sinks[m.random.IntN(len(m.sinks))].setDown(m.random.IntN(2) == 0)
	case roll < 30 && m.stop == nil:
		m.lead(m.random.IntN(3) > 0) // or the same process leads again, as after a lost Lease
	default:
		m.changeAJob()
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
		m.must(<-ended)
	}
}

type modelOutbox struct{ *sinks.Dispatcher }

func (o modelOutbox) Accept(notice Notice) { o.Dispatcher.Accept(sinks.Delivery{Event: notice.Event}) }

func (m *model) newReplica() *replica {
	built := 0
	cfg, dispatcher, err := sinks.Load(m.config, sinks.Options{Kinds: []sinks.Kind{{Name: "model", Parallel: 3, New: func(sinks.Setup) sinks.Sink {
		built++
		return m.sinks[built-1]
	}}}})
	m.must(err)
	scope, err := detect.NewScope(cfg.Watch.Namespaces, nil, "")
	m.must(err)
	log := slog.New(slog.DiscardHandler)
	m.replicas++
	return &replica{
		watch:  &watch{config: cfg, scope: scope, cluster: m.history.cluster(), log: log, warnings: &warnings{log: log}, metrics: newMetrics(nil), ready: func() { m.ready.Store(true) }},
		outbox: modelOutbox{dispatcher}, ledger: ledger.New(m.store, fmt.Sprint("replica-", m.replicas)),
	}
}

// applyLimits notes which Jobs have gone while a crash would leave a leader without their history.
func (m *model) applyLimits() {
	if head, _ := m.store.Head(m.Context()); head.Version != m.savedVersion {
		state, _, err := ledger.New(m.store, "").Load(m.Context())
		m.must(err)
		m.savedVersion, m.savedCursors = head.Version, state.Watch.Known.Cursors
	}
	for _, l := range m.lives {
		cursor, _ := strconv.Atoi(m.savedCursors[""].Version + m.savedCursors[l.Namespace].Version)
		if cursor < m.history.forgotten && cursor < l.gone {
			l.mayBeUnknown = l.mayBeUnknown || cursor < l.created
			l.mayBeLost = l.mayBeLost || cursor < l.ended && !l.recorded
			l.deletionMayBeUnknown = true
		}
	}
}

type modelSink struct {
	model *model

	mu      sync.Mutex
	down    bool
	arrived []event.Event
}

func (s *modelSink) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *modelSink) Send(ctx context.Context, delivery sinks.Delivery) error {
	time.Sleep(10 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("down")
	}
	if s.arrived = append(s.arrived, delivery.Event); s.model.chance(20) {
		return errors.New("the answer was lost")
	}
	return ctx.Err()
}

// check holds what a receiver that drops repeated IDs would see against the truth.
func (s *modelSink) check() {
	m, byJob, firsts := s.model, map[string][]event.Event{}, map[string]event.Event{}
	for _, e := range s.arrived {
		first, repeat := firsts[e.ID]
		switch {
		case !repeat:
			firsts[e.ID], byJob[e.Data.Job.UID] = e, append(byJob[e.Data.Job.UID], e)
		case m.gentle:
			m.Errorf("%s was repeated without a crash", e.ID)
		case e.Type != first.Type && e.Type != event.JobLost:
			m.Errorf("%s was %s, and then %s", e.ID, first.Type, e.Type)
		}
	}
	if len(firsts) < 10 {
		m.Errorf("only %d events arrived", len(firsts))
	}
	for _, l := range m.lives {
		if problem := l.judge(byJob[string(l.UID)]); problem != "" {
			var story []string
			for _, e := range byJob[string(l.UID)] {
				story = append(story, e.Type.Short())
			}
			m.Errorf("%s, which is %q, got %v: %s", l.UID, l.verdict.Short(), story, problem)
		}
	}
}

func (l *life) judge(events []event.Event) (problem string) {
	var verdict event.Type
	var lastFlip time.Time
	counts := map[event.Type]int{}
	for _, e := range events {
		isFlip := e.Type == event.JobSuspended || e.Type == event.JobResumed
		switch counts[e.Type]++; {
		case isFlip && !e.Time.After(lastFlip), !isFlip && counts[e.Type] > 1:
			return "an event came twice under two IDs, or out of order"
		case counts[event.JobDeleted] > 0 && e.Type != event.JobDeleted, verdict != "" && e.Type != event.JobDeleted:
			return "an event came after the end"
		case isFlip:
			lastFlip = e.Time
		case e.Type.IsVerdict():
			verdict = e.Type
		}
	}
	switch deleted := counts[event.JobDeleted] > 0; {
	case l.isHistory && len(events) > counts[event.JobDeleted]:
		return "history was reported"
	case deleted && l.gone == 0, !deleted && l.gone > 0 && !l.deletionMayBeUnknown:
		return "the deletion is false or missing"
	case l.isHistory, verdict == l.verdict, verdict == "" && l.mayBeUnknown, verdict == event.JobLost && l.mayBeLost:
		return ""
	}
	return "the verdict is wrong or missing"
}
