package ledger_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Format 3 has such a summary for a Pod that was evicted before it ran. A success would hide that the Job never gets all its Pods.
func TestOnlyAPodOfFormat2IsTakenToHaveSucceeded(t *testing.T) {
	store, saved := ledgertest.NewMemory(), new(state.State).Clone()
	for uid, backoffLimit := range map[string]*int32{"format-2": nil, "format-3": new(int32(6))} {
		saved.Jobs[uid] = &state.TrackedJob{Job: &state.Job{UID: uid, BackoffLimit: backoffLimit}}
		saved.Pods[uid] = &state.PodSummary{FinishedAt: time.Unix(1000, 0).UTC()}
	}
	commitState(t, open(t, store, "a"), &saved)
	loaded, err := ledger.New(store, "b").Load(t.Context())
	must(t, err)
	if pods := loaded.Watch.State.Pods; pods["format-2"].Streak == nil || pods["format-3"].Streak != nil {
		t.Errorf("the streaks are %+v in format 2, and %+v in format 3", pods["format-2"].Streak, pods["format-3"].Streak)
	}
}
