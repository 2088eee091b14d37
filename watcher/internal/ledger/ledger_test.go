package ledger_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

type page struct{ data []byte }

func (p *page) MarshalBinary() ([]byte, error) { return p.data, nil }

// noise does not pack, so a page of chunkSize takes a chunk.
func noise(seed byte, size int) *page {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return &page{data}
}

const chunkSize = 140 << 10

func snapshot(pages ...*page) ledger.Snapshot {
	var s ledger.Snapshot
	for _, p := range pages {
		s.Backlog = append(s.Backlog, p)
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, store ledger.Store, writer string) *ledger.Ledger {
	t.Helper()
	l := ledger.New(store, writer)
	_, err := l.Load(t.Context())
	must(t, err)
	return l
}

func commit(t *testing.T, l *ledger.Ledger, pages ...*page) (written int) {
	t.Helper()
	cost, err := l.Commit(t.Context(), snapshot(pages...))
	must(t, err)
	return cost.Bytes
}

func holds(t *testing.T, store ledger.Store, pages ...*page) bool {
	t.Helper()
	loaded, err := ledger.New(store, "reader").Load(t.Context())
	must(t, err)
	return slices.EqualFunc(loaded.Backlog, pages, func(saved encoding.BinaryMarshaler, p *page) bool {
		data, err := saved.MarshalBinary()
		must(t, err)
		return bytes.Equal(data, p.data)
	})
}

// atWrite runs do before the store's nth write from now, and lets all others succeed.
func atWrite(store *ledgertest.Memory, n int, do func() ledgertest.Fate) (reached *bool) {
	reached = new(bool)
	store.BeforeWrite = func() ledgertest.Fate {
		n--
		if n != 0 {
			return ledgertest.Succeeds
		}
		*reached, store.BeforeWrite = true, nil
		return do()
	}
	return reached
}

func TestAPartLargerThanASecretIsSplit(t *testing.T) {
	store, large := ledgertest.NewMemory(), noise(1, 2<<20)
	commit(t, open(t, store, "a"), large)
	if !holds(t, store, large) {
		t.Error("it did not come back whole")
	}
	for _, chunk := range store.Chunks {
		if size := len(chunk.Data["gzip"]); size > 1<<20 {
			t.Errorf("a chunk has %d bytes", size)
		}
	}
}

func TestACommitWritesOnlyWhatHasChanged(t *testing.T) {
	store := ledgertest.NewMemory()
	commit(t, open(t, store, "a"), noise(1, chunkSize), noise(2, 100))
	l := open(t, store, "b") // even for a new leader
	must(t, l.Claim(t.Context()))
	second := atWrite(store, 2, func() ledgertest.Fate { return ledgertest.Succeeds })
	if written := commit(t, l, noise(1, chunkSize), noise(3, 100)); written > 2000 || *second {
		t.Errorf("it wrote %d bytes; more than one write: %t", written, *second)
	}
}

func TestAFaultAtAnyWriteLeavesTheOldStateOrTheNewAndTheNextCommitMendsIt(t *testing.T) {
	before, after := []*page{noise(1, chunkSize), noise(2, chunkSize)}, []*page{noise(2, chunkSize), noise(3, chunkSize), noise(4, chunkSize)}
	for _, fate := range []ledgertest.Fate{ledgertest.IsRefused, ledgertest.LosesItsAnswer} {
		for n := 1; n <= 4; n++ { // two chunks, the head, and one deletion
			store := ledgertest.NewMemory()
			l := open(t, store, "a")
			commit(t, l, before...)
			atWrite(store, n, func() ledgertest.Fate { return fate })
			if _, err := l.Commit(t.Context(), snapshot(after...)); !errors.Is(err, ledgertest.ErrFault) {
				t.Fatalf("write %d: got %v", n, err)
			}
			if !holds(t, store, before...) && !holds(t, store, after...) {
				t.Fatalf("a fault at write %d tore the state", n)
			}
			commit(t, l, after...)
			if !holds(t, store, after...) || len(store.Chunks) != len(after) {
				t.Errorf("after a fault at write %d and another commit, there are %d chunks", n, len(store.Chunks))
			}
		}
	}
}

func TestAFormerLeaderThatWakesAtAnyWriteHarmsNothing(t *testing.T) {
	first, second, third := noise(1, chunkSize), noise(2, chunkSize), noise(3, chunkSize)
	for n := 1; n <= 4; n++ { // the claim, a chunk, the head, and a deletion
		store := ledgertest.NewMemory()
		commit(t, open(t, store, "earlier"), first)
		frozen := open(t, store, "frozen")
		reached := atWrite(store, n, func() ledgertest.Fate {
			commit(t, open(t, store, "successor"), first, third)
			return ledgertest.Succeeds
		})
		_, _ = frozen.Commit(t.Context(), snapshot(second))
		if _, err := frozen.Commit(t.Context(), snapshot()); !*reached || !errors.Is(err, ledger.ErrFenced) {
			t.Errorf("frozen at write %d, its next commit gave %v", n, err)
		}
		if !holds(t, store, first, third) {
			t.Errorf("frozen at write %d, it changed its successor's state", n)
		}
	}
}

func TestResumeTellsWhetherAnotherReplicaHasWritten(t *testing.T) {
	store := ledgertest.NewMemory()
	l := open(t, store, "a")
	commit(t, l)
	for _, want := range []bool{false, true, false} {
		if want {
			must(t, open(t, store, "b").Claim(t.Context()))
		}
		if resumed, err := l.Resume(t.Context(), false); resumed == want || err != nil {
			t.Errorf("resumed: %t, with %v, after another's write: %t", resumed, err, want)
		}
		_, err := l.Load(t.Context())
		must(t, err)
	}
}

// racing is a store in which a commit lands before every third read of a chunk.
type racing struct {
	*ledgertest.Memory
	reads  int
	commit func()
}

func (r *racing) Chunk(ctx context.Context, name string) (ledger.Record, error) {
	r.reads++
	if r.reads > 50 {
		return ledger.Record{}, errors.New("the reader does not catch up")
	} else if r.reads%3 == 0 {
		r.commit()
	}
	return r.Memory.Chunk(ctx, name)
}

func TestALoadCatchesUpWithABusyLeader(t *testing.T) {
	store, pages := &racing{Memory: ledgertest.NewMemory()}, []*page{noise(1, chunkSize), noise(2, chunkSize), noise(3, chunkSize), nil}
	l := open(t, store, "a")
	store.commit = func() {
		pages[3] = noise(byte(10+store.reads), chunkSize)
		commit(t, l, pages...)
	}
	store.commit()
	if !holds(t, store, pages...) {
		t.Error("the load did not give the latest state")
	}
}

func TestTheLeaderMendsWhatOthersDoToItsRecords(t *testing.T) {
	for name, meddle := range map[string]func(*ledgertest.Memory){
		"a label on the head": func(m *ledgertest.Memory) { m.HeadRecord.Version = "labelled" },
		"a deleted chunk":     func(m *ledgertest.Memory) { clear(m.Chunks) },
		"all deleted":         func(m *ledgertest.Memory) { m.HeadRecord = ledger.Record{}; clear(m.Chunks) },
	} {
		synctest.Test(t, func(t *testing.T) {
			store, p := ledgertest.NewMemory(), noise(1, chunkSize)
			l := open(t, store, "a")
			commit(t, l, p)
			meddle(store)
			time.Sleep(time.Hour) // on the test's own clock
			_, _ = l.Commit(t.Context(), snapshot(p))
			commit(t, l, p)
			if !holds(t, store, p) {
				t.Errorf("%s: the state is not whole again", name)
			}
		})
	}
}

func TestALeaderDoesNotOverwriteANewerFormatThatAppearsUnderIt(t *testing.T) {
	store := ledgertest.NewMemory()
	l := open(t, store, "a")
	commit(t, l)
	store.HeadRecord = ledger.Record{Version: "newer", Data: map[string][]byte{"format": []byte("99")}}
	if _, err := l.Commit(t.Context(), snapshot()); !errors.Is(err, ledger.ErrNewer) || store.HeadRecord.Version != "newer" {
		t.Errorf("got %v, and version %s", err, store.HeadRecord.Version)
	}
}

// FuzzLoad gets its checksums right, so that the fuzzer reaches the decoders behind them.
func FuzzLoad(f *testing.F) {
	f.Add("1", `{"writer":"a","parts":[{"sha256":"DIGEST","bytes":999}]}`, []byte(`{"known":{"scope":{"selector":"a=b"},`+
		`"cursors":{"a":{"version":"1","earlier":[{"scope":null}]}},"roster":{"u":{"job":{"uid":"u"},"verdict":{"outcome":"aborted"}}}}}`))
	f.Add("1", `{"parts":[{"sha256":"DIGEST","bytes":2,"chunks":["c"]},{"bytes":-1,"chunks":["d"]}]}`, []byte(`{}`))
	f.Add("99", ``, []byte(nil))
	scope, _ := state.NewScope(nil, nil, "")
	f.Fuzz(func(t *testing.T, format, manifest string, part []byte) {
		digest := func(data []byte) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256(data)) }
		var packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
		_, _ = zipper.Write(part)
		must(t, zipper.Close())
		listed, store := bytes.ReplaceAll([]byte(manifest), []byte("DIGEST"), digest(part)), ledgertest.NewMemory()
		store.Chunks["c"] = ledger.Record{Data: map[string][]byte{"gzip": packed.Bytes()}}
		store.Chunks["d"] = ledger.Record{Data: map[string][]byte{"gzip": part}}
		store.HeadRecord = ledger.Record{Version: "1", Data: map[string][]byte{
			"format": []byte(format), "manifest": listed, "checksum": digest(listed), string(digest(part)): packed.Bytes(),
		}}

		loaded, err := ledger.New(store, "a").Load(t.Context())
		if err != nil {
			if !errors.Is(err, ledger.ErrDamaged) && !errors.Is(err, ledger.ErrNewer) {
				t.Errorf("the error names no way out: %v", err)
			}
			return
		}
		// Whatever opens must be safe to recover from.
		recovering := evaluator.New(loaded.Watch.State, evaluator.Options{Scope: scope}, time.Now())
		recovering.ListJobs("").Finish("9", nil, time.Now())
		if recovering.Cursors()[""].Version != "9" {
			t.Error("the recovery did not move the cursor")
		}
	})
}

func TestACommitGoesOnFromWhereTheLastOneFailed(t *testing.T) {
	store, pages := ledgertest.NewMemory(), []*page{noise(1, chunkSize), noise(2, chunkSize), noise(3, chunkSize), noise(4, chunkSize)}
	l := open(t, store, "a")
	commit(t, l)
	atWrite(store, 4, func() ledgertest.Fate { return ledgertest.IsRefused })
	if _, err := l.Commit(t.Context(), snapshot(pages...)); !errors.Is(err, ledgertest.ErrFault) {
		t.Fatalf("got %v", err)
	}
	cost, err := l.Commit(t.Context(), snapshot(pages[1:]...))
	must(t, err)
	if cost.Chunks != 1 || len(store.Chunks) != 3 || !holds(t, store, pages[1:]...) {
		t.Errorf("it wrote %d chunks, and %d are there", cost.Chunks, len(store.Chunks))
	}
}
