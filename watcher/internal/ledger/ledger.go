// Package ledger saves the watcher's state so that no crash can tear it.
//
// A commit writes chunks that never change, then compares and swaps one head that names them.
// A chunk is deleted only after a swap that left it out, and no name is used twice,
// so a former leader that wakes up late can harm nothing that its successor needs.
package ledger

import (
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Record is one stored object: the head or a chunk.
type Record struct {
	Version string
	Data    map[string][]byte
}

// Store keeps the records of one instance.
type Store interface {
	Head(ctx context.Context) (Record, error)
	// SwapHead replaces the head that has record.Version, or creates it if that is empty,
	// and returns the new version.
	SwapHead(ctx context.Context, record Record) (string, error)
	Chunk(ctx context.Context, name string) (Record, error)
	// AddChunk returns the new chunk's name, which no other has had.
	AddChunk(ctx context.Context, record Record) (string, error)
	// DeleteChunk succeeds also if the chunk is gone.
	DeleteChunk(ctx context.Context, name string) error
	ListChunks(ctx context.Context) ([]string, error)
}

// What a Store's errors wrap.
var (
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("changed by someone else")
)

// ErrFenced means that another replica has taken the state over. Nothing more may be committed before a new Load.
var ErrFenced = errors.New("another replica has taken over the saved state")

// head is the one record that changes.
type head struct {
	Writer string `json:"writer"`
	// Sequence makes each write differ: the server gives an identical one no new version.
	Sequence uint64    `json:"sequence"`
	SavedAt  time.Time `json:"savedAt,omitzero"`
	Parts    []part    `json:"parts"`
	// Sheets is how many of the parts after the first hold what is known. Format 1 has all of that in the first.
	Sheets int `json:"sheets,omitempty"`

	version string
}

// bytes is about what a write of the head sends.
func (h head) bytes() int {
	const envelope, entry = 1000, 250
	size := envelope
	for _, p := range h.Parts {
		size += entry + len(p.inline)
	}
	return size
}

func (h head) chunks() []string {
	var names []string
	for _, p := range h.Parts {
		names = append(names, p.Chunks...)
	}
	return names
}

// Ledger is one replica's access to the saved state. One goroutine at a time may use it.
type Ledger struct {
	store  Store
	writer string

	head      head      // as last read or written
	claimedAt time.Time // zero until a claim, and again after any failure
	missing   []string  // chunks that the head names and someone has deleted
	digests   map[encoding.BinaryMarshaler]string
	binder    binder
	packer    packer
}

// New returns a Ledger that signs its commits as writer, which no other process may use.
func New(store Store, writer string) *Ledger { return &Ledger{store: store, writer: writer} }

// Load reads the whole state, and writes nothing. It also reports whether
// another replica has written since this Ledger last read or wrote.
func (l *Ledger) Load(ctx context.Context) (state State, foreign bool, err error) {
	// Kept across attempts, or a reader of a large state might never catch up with a busy leader.
	fetched := map[string][]byte{}
	for {
		h, err := l.readHead(ctx)
		if err != nil {
			return State{}, false, err
		}
		state, sheets, err := l.readState(ctx, h, fetched)
		if errors.Is(err, ErrNotFound) {
			// A commit in the meantime may have replaced the chunk.
			if again, err := l.readHead(ctx); err != nil {
				return State{}, false, err
			} else if again.version != h.version {
				continue
			}
		}
		if err != nil {
			return State{}, false, err
		}
		foreign := l.isForeign(h)
		l.head, l.claimedAt, l.digests, l.binder = h, time.Time{}, nil, sheets
		return state, foreign, nil
	}
}

// Answers reads only the part that has them, and so is cheap beside a large backlog.
func (l *Ledger) Answers(ctx context.Context) (map[string]Answer, error) {
	h, err := l.readHead(ctx)
	if err != nil {
		return nil, err
	}
	h.Parts = h.Parts[:min(len(h.Parts), 1)]
	state, _, err := l.readState(ctx, h, map[string][]byte{})
	if errors.Is(err, ErrNotFound) { // only Load can tell a commit in the meantime from damage
		state, _, err = l.Load(ctx)
	}
	return state.Watch.Answers, err
}

// Peek reads only the head, and fails if this release could not go on from it.
func (l *Ledger) Peek(ctx context.Context) error {
	_, err := l.readHead(ctx)
	return err
}

func (l *Ledger) isForeign(h head) bool {
	return h.Writer != l.writer && (h.Writer != l.head.Writer || h.Sequence != l.head.Sequence)
}

func (l *Ledger) readHead(ctx context.Context) (head, error) {
	record, err := l.store.Head(ctx)
	if errors.Is(err, ErrNotFound) {
		return head{}, nil
	} else if err != nil {
		return head{}, err
	}
	return decodeHead(record)
}

func (l *Ledger) fetchChunks(ctx context.Context, h head, fetched map[string][]byte) error {
	for _, name := range h.chunks() {
		if _, found := fetched[name]; found {
			continue
		}
		chunk, err := l.store.Chunk(ctx, name)
		if errors.Is(err, ErrNotFound) {
			return damaged("chunk %s: %w", name, ErrNotFound)
		} else if err != nil {
			return fmt.Errorf("chunk %s: %w", name, err)
		}
		fetched[name] = chunk.Data[keyChunk]
	}
	return nil
}

func (l *Ledger) readState(ctx context.Context, h head, fetched map[string][]byte) (State, binder, error) {
	if err := l.fetchChunks(ctx, h, fetched); err != nil {
		return State{}, binder{}, err
	}
	state, sheets := State{SavedAt: h.SavedAt}, binder{}
	for i, p := range h.Parts {
		packed := slices.Clone(p.inline)
		for _, name := range p.Chunks {
			packed = append(packed, fetched[name]...)
		}
		raw, err := p.unpack(packed)
		switch {
		case err != nil:
		case i == 0:
			err = cmp.Or(json.Unmarshal(raw, &state.Watch), checkWhole(&state.Watch.Known))
		case i <= h.Sheets:
			err = sheets.read(raw, &state.Watch.Known)
		default:
			state.Backlog = append(state.Backlog, raw)
		}
		if err != nil {
			return State{}, binder{}, damaged("part %d of %d: %w", i+1, len(h.Parts), err)
		}
	}
	return state, sheets, nil
}

// Size returns how many bytes the last head stands for, compressed.
func (l *Ledger) Size() int {
	size := 0
	for _, p := range l.head.Parts {
		size += p.Packed
	}
	return size
}
