package daemon

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

const chunkedJobs = 150

// leadWithChunks leaves a leader whose records of Jobs, and whose first sink's backlog of their starts, are in chunks.
func (m *model) leadWithChunks() {
	m.Helper()
	m.sinks[0].setDown(true)
	m.lead(true)
	time.Sleep(time.Second)
	for range chunkedJobs {
		job := m.newJob()
		job.Labels, job.Status.StartTime = map[string]string{"noise": rand.Text() + rand.Text()}, new(metav1.Now())
		m.changeLog.write(k8swatch.Modified, job.Job)
	}
	time.Sleep(time.Minute)
	synctest.Wait()
	if len(m.store.Chunks) < 2 {
		m.Fatalf("the state has %d chunks", len(m.store.Chunks))
	}
}

func (m *model) countArrived(eventType event.Type) (count int) {
	time.Sleep(2 * time.Minute)
	synctest.Wait()
	for _, e := range m.sinks[0].arrived {
		if e.Type == eventType {
			count++
		}
	}
	return count
}

func TestTheLeaderRestoresWhatIsDeletedUnderIt(t *testing.T) {
	deletions := map[string]func(*ledgertest.Memory){
		"a chunk":    func(s *ledgertest.Memory) { delete(s.Chunks, slices.Min(slices.Collect(maps.Keys(s.Chunks)))) },
		"the head":   func(s *ledgertest.Memory) { s.HeadRecord = ledger.Record{} },
		"everything": func(s *ledgertest.Memory) { s.HeadRecord = ledger.Record{}; clear(s.Chunks) },
	}
	endings := map[string]func(*model){
		"a handover at once": func(m *model) { m.resign(true) },
		"a crash after an idle minute": func(m *model) {
			time.Sleep(time.Minute)
			m.resign(false)
		},
		"a lost Lease, and another term": func(m *model) {
			m.resign(false)
			m.lead(false)
			time.Sleep(5 * time.Second)
			m.resign(false)
		},
	}
	for what, deleteIt := range deletions {
		for how, end := range endings {
			t.Run(what+", then "+how, func(t *testing.T) {
				scenario(t, func(m *model) {
					m.leadWithChunks()
					m.store.Edit(deleteIt)
					end(m)
					m.sinks[0].setDown(false)
					m.lead(true)
					if got := m.countArrived(event.JobStarted); got != chunkedJobs || !m.replica.ledger.Loss().At.IsZero() {
						t.Errorf("%d of %d events arrived; the loss is %v", got, chunkedJobs, m.replica.ledger.Loss())
					}
				})
			})
		}
	}
}

func TestChunksWithoutAHeadAreSalvagedAndKept(t *testing.T) {
	for name, writesBeforeACrash := range map[string]int{"at once": -1, "after a crash that follows the claim": 1} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(m *model) {
				m.leadWithChunks()
				m.resign(true)
				m.store.HeadRecord = ledger.Record{}
				leftovers := slices.Collect(maps.Keys(m.store.Chunks))
				m.deleteJob(m.jobs[0])
				if writesBeforeACrash > 0 {
					m.store.BeforeWrite = func() ledgertest.Fate {
						if head, _ := m.store.Head(m.Context()); head.Version != "" {
							return ledgertest.IsRefused
						}
						return ledgertest.Succeeds
					}
					m.lead(true)
					time.Sleep(time.Second)
					m.resign(false)
					m.store.BeforeWrite = nil
				}
				m.sinks[0].setDown(false)
				m.lead(true)
				if started, lost := m.countArrived(event.JobStarted), m.countArrived(event.JobLost); started != chunkedJobs || lost != 1 {
					t.Errorf("%d of %d starts arrived, and %d of 1 Job that vanished", started, chunkedJobs, lost)
				}
				m.resign(true)

				m.lead(true)
				if started := m.countArrived(event.JobStarted); started != chunkedJobs {
					t.Errorf("after another restart, %d starts have arrived", started)
				}
				if loss := m.replica.ledger.Loss(); loss.At.IsZero() || loss.Leftovers != len(leftovers) {
					t.Errorf("the loss is %+v, with %d chunks left", loss, len(leftovers))
				}
				for _, name := range leftovers {
					if m.store.Chunks[name].Data == nil {
						t.Errorf("chunk %s was deleted", name)
					}
				}
			})
		})
	}
}

func TestARequestWhoseAnswerWasLostWithTheHeadIsNotCarriedOutAgain(t *testing.T) {
	scenario(t, func(m *model) {
		m.leadWithChunks()
		m.resign(true)
		m.store.HeadRecord = ledger.Record{}
		m.replica = m.newReplica()
		outbox := &discardCounter{Outbox: m.replica.outbox}
		m.replica.outbox = outbox
		m.replica.requests.Store(&map[string]request{"sink": {actionDiscard, "old"}})
		m.lead(false)
		for want := range int32(2) {
			time.Sleep(time.Minute)
			if got := outbox.discards.Load(); got != want {
				t.Errorf("%d requests were carried out, want %d", got, want)
			}
			m.replica.requests.Store(&map[string]request{"sink": {actionDiscard, "new"}})
		}
	})
}

type discardCounter struct {
	Outbox
	discards atomic.Int32
}

func (o *discardCounter) Discard(sink string) int {
	o.discards.Add(1)
	return o.Outbox.Discard(sink)
}

func TestAShutdownFailsOnlyIfSomethingIsUnsaved(t *testing.T) {
	for _, hasChange := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			m := newModel(t, 0)
			r, shutdown := m.newReplica(), make(chan struct{})
			m.store.BeforeWrite = func() ledgertest.Fate {
				select {
				case <-shutdown:
					return ledgertest.IsRefused
				default:
					return ledgertest.Succeeds
				}
			}
			time.AfterFunc(time.Minute, func() {
				if hasChange {
					m.newJob()
					time.Sleep(time.Millisecond)
				}
				close(shutdown)
			})
			err := r.lead(t.Context(), shutdown)
			if errors.Is(err, ErrUnsaved) != hasChange || errors.Is(err, ledgertest.ErrFault) != hasChange {
				t.Errorf("with a change: %t, the error is %v", hasChange, err)
			}
		})
	}
}
