package dispatch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// recorded is what the harness's sinks of the kind "recorder" have been told.
type recorded struct {
	mu     sync.Mutex
	latest map[string]extension.Record // by "SINK ID"
}

type recorder struct {
	*scripted
	to *recorded
}

func (recorder) Lead(context.Context, extension.Leader) {}

func (r recorder) Record(_ context.Context, records []extension.Record) error {
	r.to.mu.Lock()
	defer r.to.mu.Unlock()
	if r.to.latest == nil {
		r.to.latest = map[string]extension.Record{}
	}
	for _, record := range records {
		r.to.latest[record.Sink+" "+record.EventID] = record
	}
	return nil
}

// wantRecord takes the start of "STATE ATTEMPTS REASON", or "none".
func (h *harness) wantRecord(key, want string) {
	h.Helper()
	time.Sleep(time.Second)
	h.recorded.mu.Lock()
	defer h.recorded.mu.Unlock()
	got := "none"
	if r, found := h.recorded.latest[key]; found {
		got = fmt.Sprintf("%s %d %s", r.State, r.Attempts, r.Reason)
	}
	if !strings.HasPrefix(got, want) {
		h.Errorf("the record of %s is %q, want %q", key, got, want)
	}
}

func TestARecorderIsToldWhatEachOtherSinkDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: hook, events: [job.failed]", "name: people, pager: {}", "name: history, recorder: {}").run()
		h.sinks[0].failFor("bad", &sinks.Error{Class: sinks.Rejected, Err: errors.New("HTTP 400")})
		h.accept("a", event.JobStarted, event.JobFailed)
		h.accept("bad", event.JobFailed)
		h.accept("bad2", event.JobFailed)
		h.wantRecord("hook a-failed", "delivered 1")
		h.wantRecord("people a-failed", "delivered 1")
		h.wantRecord("hook a-started", "none")
		h.wantRecord("history a-failed", "none")
		h.wantRecord("hook bad-failed", "dead 1 rejected: HTTP 400")

		again := sample("a", event.JobFailed)
		again.ID = "a-again"
		h.watcher.Accept(event.Notice{Event: again})
		h.wantRecord("people a-again", "held 0 an earlier failure of this series (2000-01-01T00:00:00Z) was reported, so no other is until 2000-01-01T01:00:00Z")

		h.sinks[0].failFor("bad2", &sinks.Error{Class: sinks.Rejected, Err: errors.New("HTTP 400")})
		h.Redeliver("hook")
		h.wantRecord("hook bad-failed", "delivered 2")
		h.Discard("hook")
		h.wantRecord("hook bad2-failed", "dropped 2 it was discarded")

		h.sinks[0].fail(&sinks.Error{RetryAfter: time.Minute, Err: errDown})
		h.accept("late", event.JobFailed)
		h.wantRecord("hook late-failed", "pending 1 down")
	})
}

func TestRecordsAreSavedOnlyForARecorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isSaved := func(h *harness, id string) bool {
			return bytes.Contains(bytes.Join(h.saved(), nil), []byte(`"id":"`+id+`","sink"`))
		}
		plain := newHarness(t, "name: hook")
		plain.accept("a", event.JobFailed)
		if isSaved(plain, "a-failed") {
			t.Error("a record is kept without a recorder")
		}

		h := newHarness(t, "name: history, events: [job.lost], recorder: {}", "name: hook")
		h.accept("first", event.JobFailed)
		if !isSaved(h, "first-failed") {
			t.Error("a record that waits is not saved")
		}
	})
}
