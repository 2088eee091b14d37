package ledger_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// reversed lists the chunks the other way round, because their real names are random.
type reversed struct{ ledger.Store }

func (r reversed) ListChunks(ctx context.Context) ([]string, error) {
	names, err := r.Store.ListChunks(ctx)
	slices.Reverse(names)
	return names, err
}

func salvageJobs(t *testing.T, store ledger.Store) map[string]*state.TrackedJob {
	t.Helper()
	l := open(t, store, "salvager")
	must(t, l.FindLeftovers(t.Context()))
	salvaged, err := l.Salvage(t.Context())
	must(t, err)
	return salvaged.Watch.State.Jobs
}

func TestSalvageTakesTheLaterOfAJobsRecords(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(5, 5)), new(state.State).Clone()
	l := open(t, store, "a")
	var uids []string
	for range 8000 {
		uid, entry := newEntry(random)
		entry.Job.Version = "9"
		saved.Jobs[uid], uids = entry, append(uids, uid)
	}
	commitState(t, l, &saved)
	changed := uids[:600]
	for _, uid := range changed {
		job := *saved.Jobs[uid].Job
		job.Version = "10"
		saved.Jobs[uid] = &state.TrackedJob{Job: &job, Reported: state.Reported{Started: true}}
	}
	commitState(t, l, &saved)
	commitState(t, l, &saved) // what rode in the head moves out
	store.HeadRecord = ledger.Record{}

	for name, store := range map[string]ledger.Store{"in order": store, "reversed": reversed{store}} {
		jobs := salvageJobs(t, store)
		if outdated := slices.DeleteFunc(slices.Clone(changed), func(uid string) bool { return jobs[uid].Started }); len(outdated) > 0 {
			t.Errorf("%s, %d Jobs have their outdated record", name, len(outdated))
		}
	}
}

func TestADeletedChunkIsWrittenAgainWithoutItsOutdatedRecords(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(8, 8)), new(state.State).Clone()
	l := open(t, store, "a")
	addEntries(random, &saved, 12_000)
	commitState(t, l, &saved)
	commitState(t, l, &saved) // what rode in the head moves out
	maps.DeleteFunc(saved.Jobs, func(uid string, _ *state.TrackedJob) bool { return strings.HasSuffix(uid, "0") })
	commitState(t, l, &saved)
	clear(store.Chunks)
	_, err := l.FindMissing(t.Context())
	must(t, err)
	commitState(t, l, &saved)
	commitState(t, l, &saved)

	store.HeadRecord = ledger.Record{}
	if jobs := salvageJobs(t, store); !reflect.DeepEqual(jobs, saved.Jobs) {
		t.Errorf("the chunks hold %d Jobs, want %d", len(jobs), len(saved.Jobs))
	}
}
