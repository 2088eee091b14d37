package daemon

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

// These are single faults that a real API server cannot be made to show, on the model's cluster and clock.

func scenario(t *testing.T, play func(*model)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := newModel(t, 0)
		defer m.resign(false)
		play(m)
	})
}

func (m *model) newJob() *modelJob {
	m.createJob(nil)
	return m.jobs[len(m.jobs)-1]
}

func (m *model) failLists(of string) {
	m.changeLog.edit(func() { m.changeLog.failList = func(resource string) bool { return resource == of } })
}

// wantEvents lets a minute pass, and checks all that the first sink then has.
func (m *model) wantEvents(want string) {
	m.Helper()
	time.Sleep(time.Minute)
	synctest.Wait()
	m.sinks[0].mu.Lock()
	defer m.sinks[0].mu.Unlock()
	var arrived []string
	for _, e := range m.sinks[0].arrived {
		arrived = append(arrived, e.Type.Short())
	}
	if got := strings.Join(arrived, " "); got != want {
		m.Errorf("the sink has %q, want %q", got, want)
	}
}

func TestADaemonIsNotReadyBeforeItHasABaseline(t *testing.T) {
	scenario(t, func(m *model) {
		m.failLists("jobs")
		m.lead(true)
		time.Sleep(time.Minute)
		readyTooSoon := m.ready.Load()
		m.failLists("")
		time.Sleep(time.Minute)
		if readyTooSoon || !m.ready.Load() {
			t.Errorf("ready while the list failed: %t; after it: %t", readyTooSoon, m.ready.Load())
		}
	})
}

func TestEventsThatCannotBeListedDoNotStopTheRecovery(t *testing.T) {
	scenario(t, func(m *model) {
		vanishes := m.newJob()
		m.lead(true)
		m.wantEvents("")
		m.resign(true)
		m.deleteJob(vanishes)
		m.changeLog.forgotten = m.changeLog.version()
		m.failLists("events")
		m.lead(true)
		m.wantEvents("job.lost job.deleted")
	})
}

func TestTheLastCommitIsRetried(t *testing.T) {
	scenario(t, func(m *model) {
		m.lead(true)
		m.wantEvents("")
		m.deleteJob(m.newJob())
		synctest.Wait()
		refusals := 1
		m.store.BeforeWrite = func() ledgertest.Fate {
			refusals--
			if refusals >= 0 {
				return ledgertest.IsRefused
			}
			return ledgertest.Succeeds
		}
		m.wantEventsAcrossRestart(true)
	})
}

func TestAReplicaThatLeadsAgainGoesOnFromWhatItCouldNotSave(t *testing.T) {
	scenario(t, func(m *model) {
		m.lead(true)
		m.wantEvents("")
		m.store.BeforeWrite = func() ledgertest.Fate { return ledgertest.IsRefused }
		m.deleteJob(m.newJob())
		m.wantEventsAcrossRestart(false)
	})
}

// wantEventsAcrossRestart ends the term by a shutdown or by a lost Lease, and checks that an abort is reported once.
func (m *model) wantEventsAcrossRestart(shutdown bool) {
	m.Helper()
	if !shutdown {
		time.Sleep(time.Second)
	}
	m.resign(shutdown)
	m.lead(shutdown)
	m.wantEvents("job.aborted job.deleted")
}

func TestACursorFromTheFutureGivesWayToAList(t *testing.T) {
	scenario(t, func(m *model) {
		job := m.newJob()
		m.flip(job)
		m.flip(job)
		m.lead(true)
		m.wantEvents("")
		m.resign(true)
		m.changeLog.changes = m.changeLog.changes[:1] // etcd is restored from a backup
		m.deleteJob(job)
		m.lead(true)
		m.wantEvents("job.lost job.deleted")
	})
}

func TestAReplicaThatLeadsAgainAfterAnotherGoesOnFromTheSavedState(t *testing.T) {
	scenario(t, func(m *model) {
		m.lead(true)
		m.wantEvents("")
		first := m.replica
		m.resign(false)
		m.deleteJob(m.newJob())
		m.lead(true)
		m.wantEvents("job.aborted job.deleted")
		m.resign(true)
		m.replica = first
		m.lead(false)
		m.wantEvents("job.aborted job.deleted")
	})
}
