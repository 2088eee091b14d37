package ledger_test

import (
	"maps"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func TestASeriesOfFormat3GetsItsKindInItsKey(t *testing.T) {
	hook := state.Series{Namespace: "ns", Kind: "Hook", Name: "certs", Results: state.Results{Failures: 2}}
	job := state.Series{Namespace: "ns", Kind: "Job", Name: "certs", Results: state.Results{Failures: 1}}
	store, saved := ledgertest.NewMemory(), new(state.State).Clone()
	saved.Series = map[string]state.Series{"ns/certs": hook, "ns/Job/certs": job}
	commitState(t, open(t, store, "a"), &saved)
	for _, leader := range []string{"b", "c"} { // the second reads what the first has saved
		l := ledger.New(store, leader)
		loaded, err := l.Load(t.Context())
		must(t, err)
		if got := loaded.Watch.State.Series; !maps.Equal(got, map[string]state.Series{"ns/Hook/certs": hook, "ns/Job/certs": job}) {
			t.Fatalf("%s has %v", leader, got)
		}
		commitState(t, l, &loaded.Watch.State)
	}
}
