package ledger_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func newEntry(random *rand.Rand) (string, *state.TrackedJob) {
	uid := fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())
	return uid, &state.TrackedJob{Job: &state.Job{UID: uid}}
}

func commitState(t *testing.T, l *ledger.Ledger, saved *state.State) ledger.Cost {
	t.Helper()
	cost, err := l.Commit(t.Context(), ledger.Snapshot{Watch: state.Watch{State: saved.Clone()}})
	must(t, err)
	return cost
}

func TestOneChangeAmongManyJobsIsOneSmallWriteEvenForANewLeader(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(1, 1)), new(state.State).Clone()
	addEntries(random, &saved, 20_000)
	first := open(t, store, "a")
	whole := commitState(t, first, &saved)
	commitState(t, first, &saved) // what rode in the head moves out

	l := ledger.New(store, "b")
	loaded, err := l.Load(t.Context())
	must(t, err)
	must(t, l.Claim(t.Context()))
	for uid := range loaded.Watch.State.Jobs {
		delete(loaded.Watch.State.Jobs, uid)
		break
	}
	if cost := commitState(t, l, &loaded.Watch.State); cost.Bytes > whole.Bytes/10 || cost.Writes != 1 {
		t.Errorf("the change cost %+v, and the whole %+v", cost, whole)
	}
}

func TestTheStateComesBackWholeAfterAnyChanges(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(2, 2)), new(state.State).Clone()
	l := open(t, store, "a")
	for round := range 20 {
		for uid := range saved.Jobs {
			if roll := random.IntN(20); roll < round%10 {
				delete(saved.Jobs, uid)
				delete(saved.Pods, uid)
				saved.Finished[uid] = state.Finished{Namespace: uid}
			} else if roll == 19 {
				saved.Pods[uid] = &state.PodSummary{Restarts: int32(round)}
			}
		}
		for range random.IntN(600) {
			uid, entry := newEntry(random)
			saved.Jobs[uid], saved.CronJobs[uid[:2]] = entry, state.CronJob{Name: uid}
		}
		commitState(t, l, &saved)
		loaded, err := ledger.New(store, "reader").Load(t.Context())
		must(t, err)
		got, _ := json.Marshal(loaded.Watch.State)
		if want, _ := json.Marshal(saved); string(got) != string(want) {
			t.Fatalf("in round %d, %d bytes came back as %d", round, len(want), len(got))
		}
	}
}

func TestChangesToManyJobsTakeFewWrites(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(3, 3)), new(state.State).Clone()
	l := open(t, store, "a")
	for range 15 { // it grows bit by bit, so that its first shards are small
		addEntries(random, &saved, 2000)
		commitState(t, l, &saved)
	}
	var cost ledger.Cost
	for range 2 {
		for uid, entry := range saved.Jobs {
			if random.IntN(20) == 0 {
				saved.Jobs[uid] = &state.TrackedJob{Job: &state.Job{UID: uid, Generation: entry.Job.Generation + 1}}
			}
		}
		cost = commitState(t, l, &saved)
	}
	if cost.Writes > 40 {
		t.Errorf("a commit took %d writes", cost.Writes)
	}
}

func TestChangesAllOverALargeStateCostLittleAndSurviveFaultsAndFailovers(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(4, 4)), new(state.State).Clone()
	var uids []string
	for range 8000 {
		uid, entry := newEntry(random)
		saved.Jobs[uid], uids = entry, append(uids, uid)
	}
	l := open(t, store, "first")
	whole := commitState(t, l, &saved)
	commitState(t, l, &saved) // what rode in the head moves out
	for round := range 12 {
		changes := 50
		if round >= 2 {
			changes = 1500 // so that shards become mostly outdated
		}
		for range changes {
			i := random.IntN(len(uids))
			if random.IntN(2) == 0 {
				delete(saved.Jobs, uids[i])
				uids[i], _ = newEntry(random)
			}
			saved.Jobs[uids[i]] = &state.TrackedJob{Job: &state.Job{UID: uids[i], Generation: int64(round + 1)}}
		}
		switch round {
		case 3, 8:
			atWrite(store, 1, func() ledgertest.Fate { return ledgertest.IsRefused })
			if _, err := l.Commit(t.Context(), ledger.Snapshot{Watch: state.Watch{State: saved.Clone()}}); err == nil {
				t.Fatal("the commit did not fail")
			}
			continue
		case 6:
			clear(store.Chunks)
			_, err := l.FindMissing(t.Context())
			must(t, err)
		}
		if cost := commitState(t, l, &saved); round < 2 && cost.Bytes > whole.Bytes/10 {
			t.Errorf("%d changes cost %+v, and the whole %+v", changes, cost, whole)
		}
		if round%3 == 0 {
			continue
		}
		l = ledger.New(store, fmt.Sprint("leader-", round))
		loaded, err := l.Load(t.Context())
		must(t, err)
		must(t, l.Claim(t.Context()))
		if !reflect.DeepEqual(loaded.Watch.State.Jobs, saved.Jobs) {
			t.Fatalf("in round %d, %d Jobs came back as %d, or changed", round, len(saved.Jobs), len(loaded.Watch.State.Jobs))
		}
		saved = loaded.Watch.State
	}
	if l.Size() > 2*whole.Bytes {
		t.Errorf("the state has grown from %d bytes to %d", whole.Bytes, l.Size())
	}
}

func addEntries(random *rand.Rand, saved *state.State, count int) {
	for range count {
		uid, entry := newEntry(random)
		saved.Jobs[uid] = entry
	}
}

func TestJobsThatComeBitByBitDoNotTakeAShardForEachCommit(t *testing.T) {
	for _, c := range []struct{ atFirst, eachCommit, shards int }{{0, 1, 1}, {24_000, 400, 12 + 7}} {
		store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(6, 6)), new(state.State).Clone()
		l := open(t, store, "a")
		addEntries(random, &saved, c.atFirst)
		commitState(t, l, &saved)
		for range 20 {
			addEntries(random, &saved, c.eachCommit)
			commitState(t, l, &saved)
		}
		var manifest struct {
			Shards int `json:"sheets"`
		}
		must(t, json.Unmarshal(store.HeadRecord.Data["manifest"], &manifest))
		if manifest.Shards > c.shards {
			t.Errorf("%d Jobs take %d shards, want at most %d", len(saved.Jobs), manifest.Shards, c.shards)
		}
	}
}

func TestMostlyOutdatedShardsAreWrittenAgainOneAtATime(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(7, 7)), new(state.State).Clone()
	l := open(t, store, "a")
	addEntries(random, &saved, 12_000)
	commitState(t, l, &saved)
	commitState(t, l, &saved) // what rode in the head moves out
	whole := l.Size()
	for i, uid := range slices.Sorted(maps.Keys(saved.Jobs)) {
		if i%5 < 3 {
			delete(saved.Jobs, uid)
		}
	}
	for range 12 {
		if cost := commitState(t, l, &saved); cost.Bytes > whole/6 {
			t.Fatalf("a commit cost %+v, and the whole %d bytes", cost, whole)
		}
	}
	if l.Size() > whole/2 {
		t.Errorf("two fifths of the Jobs take %d of %d bytes", l.Size(), whole)
	}
}

func TestASmallShardThatChangesNowAndThenStaysInTheHead(t *testing.T) {
	store, random, saved := ledgertest.NewMemory(), rand.New(rand.NewPCG(9, 9)), new(state.State).Clone()
	l := open(t, store, "a")
	addEntries(random, &saved, 90)
	for _, entry := range saved.Jobs { // so that it is not tiny
		entry.Job.Name = fmt.Sprint(random.Perm(50))
	}
	for i := range 12 {
		if i%3 == 0 {
			addEntries(random, &saved, 1)
		}
		if commitState(t, l, &saved); len(store.Chunks) > 0 {
			t.Fatalf("commit %d has moved the shard", i)
		}
	}
	for range 12 {
		commitState(t, l, &saved)
	}
	if len(store.Chunks) != 1 {
		t.Errorf("a shard that has stopped changing takes %d chunks, want 1", len(store.Chunks))
	}
}
