package ledger_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

func newEntry(random *rand.Rand) (string, *detect.Entry) {
	uid := fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())
	return uid, &detect.Entry{Job: &detect.Job{UID: uid}}
}

func commitKnown(t *testing.T, l *ledger.Ledger, known *detect.Known) ledger.Cost {
	t.Helper()
	cost, err := l.Commit(t.Context(), ledger.Snapshot{Watch: ledger.Watch{Known: known.Clone()}})
	must(t, err)
	return cost
}

func TestOneChangeToALargeRosterRewritesOneSheetEvenForANewLeader(t *testing.T) {
	store, random, known := ledgertest.NewMemory(), rand.New(rand.NewPCG(1, 1)), new(detect.Known).Clone()
	for range 20_000 {
		uid, entry := newEntry(random)
		known.Roster[uid] = entry
	}
	first := open(t, store, "a")
	whole := commitKnown(t, first, &known)
	commitKnown(t, first, &known) // what rode in the head moves out

	l := ledger.New(store, "b")
	state, _, err := l.Load(t.Context())
	must(t, err)
	must(t, l.Claim(t.Context()))
	for uid := range state.Watch.Known.Roster {
		delete(state.Watch.Known.Roster, uid)
		break
	}
	if cost := commitKnown(t, l, &state.Watch.Known); cost.Bytes > whole.Bytes/10 || cost.Writes != 2 {
		t.Errorf("the change cost %+v, and the whole %+v", cost, whole)
	}
}

func TestWhatIsKnownComesBackWholeAfterAnyChanges(t *testing.T) {
	store, random, known := ledgertest.NewMemory(), rand.New(rand.NewPCG(2, 2)), new(detect.Known).Clone()
	l := open(t, store, "a")
	for round := range 20 {
		for uid := range known.Roster {
			if roll := random.IntN(20); roll < round%10 {
				delete(known.Roster, uid)
				delete(known.Work, uid)
				known.Finished[uid] = detect.Finished{Namespace: uid}
			} else if roll == 19 {
				known.Work[uid] = &detect.Work{Restarts: int32(round)}
			}
		}
		for range random.IntN(600) {
			uid, entry := newEntry(random)
			known.Roster[uid], known.CronJobs[uid[:2]] = entry, detect.CronJob{Name: uid}
		}
		commitKnown(t, l, &known)
		state, _, err := ledger.New(store, "reader").Load(t.Context())
		must(t, err)
		got, _ := json.Marshal(state.Watch.Known)
		if want, _ := json.Marshal(known); string(got) != string(want) {
			t.Fatalf("in round %d, %d bytes came back as %d", round, len(want), len(got))
		}
	}
}

func TestChangesAllOverALargeRosterTakeFewWrites(t *testing.T) {
	store, random, known := ledgertest.NewMemory(), rand.New(rand.NewPCG(3, 3)), new(detect.Known).Clone()
	l := open(t, store, "a")
	for range 15 { // it grows bit by bit, so that its first sheets are small
		for range 2000 {
			uid, entry := newEntry(random)
			known.Roster[uid] = entry
		}
		commitKnown(t, l, &known)
	}
	var cost ledger.Cost
	for range 2 {
		for uid, entry := range known.Roster {
			if random.IntN(20) == 0 {
				known.Roster[uid] = &detect.Entry{Job: &detect.Job{UID: uid, Generation: entry.Job.Generation + 1}}
			}
		}
		cost = commitKnown(t, l, &known)
	}
	if cost.Writes > 40 {
		t.Errorf("a commit took %d writes", cost.Writes)
	}
}
