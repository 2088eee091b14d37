package ledger

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/state"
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
	// SetAside leaves a chunk out of later lists, while Chunk still finds it. It succeeds also if the chunk is gone.
	SetAside(ctx context.Context, name string) error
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
	// Shards is how many of the parts after the first hold the state's maps. Format 1 has all of that in the first.
	Shards int `json:"sheets,omitempty"`
	// Loss is the last time that a leader found the head missing.
	Loss Loss `json:"loss,omitzero"`
	// Leftovers names the chunks that it found then. The first commit has saved what is of use in them, and drops the names.
	Leftovers []string `json:"leftovers,omitempty"`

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

func (h head) chunks() []string { return chunksOf(slices.Values(h.Parts)) }

func chunksOf(parts iter.Seq[part]) []string {
	var names []string
	for p := range parts {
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
	missing   []string  // chunks that are in use and that someone has deleted
	// prepared holds, by digest, what a commit that failed had packed or written. The next one goes on from there.
	prepared map[string]part
	// restoredHead means that someone deleted the head, and it has been written again.
	restoredHead bool
	digests      map[encodable]string
	shards       shardSet
	packer       packer
	// carried counts, by digest, the bytes that unchanged parts have added to writes of the head.
	carried map[string]int
}

// New returns a Ledger that signs its commits as writer, which no other process may use.
func New(store Store, writer string) *Ledger {
	return &Ledger{store: store, writer: writer, shards: newShardSet(), digests: map[encodable]string{}}
}

// Load reads the whole state, and writes nothing.
func (l *Ledger) Load(ctx context.Context) (State, error) {
	// Kept across attempts, or a reader of a large state might never catch up with a busy leader.
	fetched := map[string][]byte{}
	for {
		h, err := l.readHead(ctx)
		if err != nil {
			return State{}, err
		}
		next := New(l.store, l.writer)
		loaded, err := next.readState(ctx, h, fetched)
		if errors.Is(err, ErrNotFound) {
			// A commit in the meantime may have replaced the chunk.
			if again, err := l.readHead(ctx); err != nil {
				return State{}, err
			} else if again.version != h.version {
				continue
			}
		}
		if err != nil {
			return State{}, err
		}
		*l = *next
		return loaded, nil
	}
}

// Resume takes the place of Load for a replica that still has the state of its last term in memory. It reports false if
// another replica has written since. A missing head cannot tell that, so the caller says whether another has led.
func (l *Ledger) Resume(ctx context.Context, anotherHasLed bool) (bool, error) {
	h, err := l.readHead(ctx)
	switch {
	case err != nil:
		return false, err
	case h.version == "" && anotherHasLed, h.version != "" && l.isForeign(h):
		return false, nil
	case h.version != "":
		l.head = h
	}
	l.claimedAt = time.Time{}
	return true, nil
}

// Answers reads only the part that has them, and so is cheap beside a large backlog.
func (l *Ledger) Answers(ctx context.Context) (map[string]state.Answer, error) {
	h, err := l.readHead(ctx)
	if err != nil {
		return nil, err
	}
	h.Parts = h.Parts[:min(len(h.Parts), 1)]
	loaded, err := New(l.store, l.writer).readState(ctx, h, map[string][]byte{})
	if errors.Is(err, ErrNotFound) { // only Load can tell a commit in the meantime from damage
		loaded, err = l.Load(ctx)
	}
	return loaded.Watch.Answers, err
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

// Size returns how many bytes the last head stands for, compressed.
func (l *Ledger) Size() int {
	size := 0
	for _, p := range l.head.Parts {
		size += p.Packed
	}
	return size
}
