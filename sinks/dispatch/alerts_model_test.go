package dispatch_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// modelSeries gives the events that the watcher would, and knows by itself whether its work is in trouble.
type modelSeries struct {
	kind                   event.SeriesKind
	name                   string
	runs, failures, aborts int
	// run is nil between runs.
	run     *event.Job
	isStuck bool
	// leftTrouble means that a run was lost or ended while stuck, or that two were aborted, and that none has succeeded since.
	leftTrouble bool
}

// alertModel plays random runs, silences, outages, rejections and restarts to a pager.
type alertModel struct {
	*harness
	random        *rand.Rand
	series        []*modelSeries
	afterFailures int
	stop          func()
	events        int
	silencedUntil time.Time
	silences      [][2]time.Time
	// hasRejected means that the pager may have missed an alert's start or end for good.
	hasRejected bool
}

func TestAlertsUnderRandomRunsRestartsRetriesAndSilences(t *testing.T) {
	counts := map[alert.Action]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newAlertModel(t, seed)
				for range 150 {
					m.step(seed%3 == 0)
				}
				m.wantOpenWhatIsInTrouble()
				m.mend()
				time.Sleep(401 * 24 * time.Hour)
				if open := m.checkOrder(); len(open) > 0 || len(m.saved()) > 1 {
					t.Errorf("in the end %v are open, and it has saved %s", open, m.saved())
				}
				for _, n := range m.incidents.seenSoFar() {
					counts[n.Alert.Action]++
				}
			})
		})
	}
	for _, action := range []alert.Action{alert.Open, alert.Update, alert.Remind, alert.Resolve, alert.Expire} {
		if counts[action] < 20 {
			t.Errorf("the model has too few of %s: %v", action, counts)
		}
	}
}

func newAlertModel(t *testing.T, seed uint64) *alertModel {
	random := rand.New(rand.NewPCG(seed, 0))
	m := &alertModel{random: random, afterFailures: 1 + random.IntN(3)}
	m.harness = newHarness(t, fmt.Sprintf("name: a, retryFor: 1000h, alerts: {afterFailures: %d, repeatAfter: %dm, remindAfter: %dm}, pager: {}",
		m.afterFailures, 30*random.IntN(3), 45*random.IntN(2)))
	for _, kind := range []event.SeriesKind{event.SeriesCronJob, event.SeriesNamed, event.SeriesHook, event.SeriesJob} {
		m.series = append(m.series, &modelSeries{kind: kind, name: string(kind)})
	}
	m.stop = m.lead()
	return m
}

func (m *alertModel) step(mayReject bool) {
	switch roll := m.random.IntN(100); {
	case roll < 70:
		m.advance(m.series[m.random.IntN(len(m.series))])
	case roll < 76:
		m.silence([]time.Duration{0, 5 * time.Minute, time.Hour}[m.random.IntN(3)])
	case roll < 82:
		m.watcher.Stop()
		m.stop()
		saved := m.Undelivered()
		time.Sleep(time.Duration(m.random.IntN(600)) * time.Second)
		m.must(m.RestoreFrom(saved))
		m.watcher.Lead(m.Dispatcher)
		m.stop = m.lead()
	case roll < 86:
		m.sinks[0].fail(errDown)
	case roll < 89 && mayReject:
		m.hasRejected = true
		m.sinks[0].fail(errRejected)
	case roll < 92:
		m.Redeliver("a")
	case roll < 98:
		m.sinks[0].set(func(context.Context, event.Event) error { return nil })
	default:
		m.wantOpenWhatIsInTrouble()
	}
	time.Sleep([]time.Duration{time.Second, time.Second, time.Minute, 4 * time.Minute}[m.random.IntN(4)])
}

func (m *alertModel) silence(d time.Duration) {
	now := time.Now()
	if last := len(m.silences) - 1; m.silencedUntil.After(now) {
		m.silences[last][1] = now
	}
	m.silencedUntil = now.Add(d)
	m.silences = append(m.silences, [2]time.Time{now, m.silencedUntil})
	m.watcher.Silence(config.Silence{EndsAt: m.silencedUntil})
}

func (m *alertModel) advance(s *modelSeries) {
	if s.run == nil {
		s.runs++
		s.run = &event.Job{Namespace: "ns", Name: s.name, UID: fmt.Sprint(s.name, s.runs), CreatedAt: time.Now()}
	}
	switch roll := m.random.IntN(100); {
	case roll < 35:
		s.failures, s.aborts = s.failures+1, 0
		m.finish(s, event.JobFailed)
	case roll < 70:
		recovers := s.failures > 0 && s.kind == event.SeriesCronJob
		s.failures, s.aborts, s.isStuck, s.leftTrouble = 0, 0, false, false
		m.finish(s, event.JobSucceeded)
		if recovers {
			m.emit(s, event.CronJobRecovered)
		}
	case roll < 74:
		s.isStuck, s.aborts = s.isStuck && s.kind != event.SeriesJob, s.aborts+1
		s.leftTrouble = s.leftTrouble || s.aborts > 1
		m.finish(s, event.JobAborted)
	case roll < 77:
		s.leftTrouble = true
		m.finish(s, event.JobLost)
	case roll < 80 && s.kind == event.SeriesCronJob:
		m.delete(s)
	default:
		s.isStuck = !s.isStuck
		m.emit(s, map[bool]event.Type{true: event.JobStuck, false: event.JobUnstuck}[s.isStuck])
	}
}

func (m *alertModel) finish(s *modelSeries, verdict event.Type) {
	m.emit(s, verdict)
	s.run, s.isStuck, s.leftTrouble = nil, false, s.leftTrouble || s.isStuck
}

func (m *alertModel) delete(s *modelSeries) {
	if s.run != nil {
		m.emit(s, event.JobAborted)
	}
	s.run, s.failures, s.aborts, s.isStuck, s.leftTrouble = nil, 0, 0, false, false
	m.emit(s, event.CronJobDeleted)
}

func (m *alertModel) emit(s *modelSeries, eventType event.Type) {
	m.events++
	data := event.Data{Job: s.run, Series: &event.Series{Kind: s.kind, Name: s.name, ConsecutiveFailures: s.failures, LastSuccessAt: time.Unix(0, 0)}}
	if s.kind == event.SeriesCronJob {
		data.CronJob = &event.CronJob{Namespace: "ns", Name: s.name}
	}
	m.watcher.Accept(event.Notice{Event: event.New(fmt.Sprint(m.events), eventType, time.Now(), data)})
}

// wantOpenWhatIsInTrouble lets silences, outages and waits run out, and then compares the pager with the truth.
func (m *alertModel) wantOpenWhatIsInTrouble() {
	m.Helper()
	m.sinks[0].fail(nil)
	m.Redeliver("a")
	time.Sleep(2 * time.Hour)
	open := m.checkOrder()
	for _, s := range m.series {
		isHealthy := s.failures == 0 && !s.isStuck && !s.leftTrouble
		mustBeTold := s.isStuck || s.leftTrouble || s.failures >= m.afterFailures
		if _, isOpen := open["/ns/"+string(s.kind)+"/"+s.name]; isOpen && isHealthy || !isOpen && mustBeTold {
			m.Fatalf("the series is %+v, and the pager has %v open", *s, open)
		}
	}
}

// mend ends the alerts that would otherwise be reminded of for over a month, and leaves the others to expire.
func (m *alertModel) mend() {
	for _, s := range m.series {
		switch {
		case s.kind == event.SeriesCronJob:
			m.delete(s)
		case s.kind == event.SeriesNamed:
			if s.run != nil {
				m.finish(s, event.JobAborted)
			}
			s.run, s.failures = &event.Job{Namespace: "ns", Name: s.name, UID: "last", CreatedAt: time.Now()}, 0
			m.finish(s, event.JobSucceeded)
		case s.run != nil:
			m.finish(s, event.JobAborted)
		}
	}
}

// checkOrder goes through all that the pager has got, and returns the OpenID of each open alert by its key.
func (m *alertModel) checkOrder() (open map[string]string) {
	m.Helper()
	open, ended, ids := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, got := range m.incidents.seenSoFar() {
		n := got.Alert
		if ids[n.ID] || ended[n.OpenID] {
			m.Fatalf("%+v is a repeat, or its alert has ended", n)
		}
		// Only a rejection can leave a gap.
		if want := map[bool]string{true: "", false: n.OpenID}[n.Action == alert.Open]; open[n.Key] != want && !m.hasRejected {
			m.Fatalf("%+v came while %q was open", n, open[n.Key])
		}
		for _, silence := range m.silences {
			if n.Action.Raises() && n.At.After(silence[0]) && n.At.Before(silence[1]) {
				m.Fatalf("%+v was decided during the silence %v", n, silence)
			}
		}
		ids[n.ID], open[n.Key] = true, n.OpenID
		if n.Action.Ends() {
			ended[n.OpenID] = true
			delete(open, n.Key)
		}
	}
	return open
}
