package ledger

import (
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

const (
	// A Secret holds 1 MiB.
	maxChunkBytes = 768 << 10
	// What has just changed rides in the head up to this much, so that most commits are one write.
	maxInlineBytes = 128 << 10
	// A part that has stopped changing moves to a chunk, unless it is this small.
	tinyPartBytes = 4 << 10

	sweepInterval = 10 * time.Minute
)

// Claim rewrites the head as it is, which fences the former leader, and deletes stray chunks.
func (l *Ledger) Claim(ctx context.Context) error {
	l.claimedAt = time.Time{}
	// The list comes first: if the swap then succeeds, none of these chunks is a later leader's.
	listed, err := l.store.ListChunks(ctx)
	if err != nil {
		return err
	}
	if err := l.swap(ctx, func(*head) {}); err != nil {
		return err
	}
	l.missing = without(l.head.chunks(), listed)
	if err := l.deleteUnused(ctx, listed); err != nil {
		return err
	}
	l.claimedAt = time.Now()
	return nil
}

// Cost is what a commit asked of the API server.
type Cost struct{ Writes, Bytes int }

// Commit replaces the saved state with snapshot, wholly or not at all.
func (l *Ledger) Commit(ctx context.Context, snapshot Snapshot) (cost Cost, err error) {
	// After a failure, this keeps chunks from piling up behind a head that cannot be written.
	if l.claimedAt.IsZero() || time.Since(l.claimedAt) > sweepInterval && !snapshot.IsIdle {
		cost = Cost{1, l.head.bytes()}
		if err := l.Claim(ctx); err != nil {
			return cost, err
		}
	}
	claimedAt, before := l.claimedAt, l.head.chunks()
	l.claimedAt = time.Time{}

	sheets := l.binder.bind(&snapshot.Watch.Known)
	parts, err := l.encode(snapshot.Watch, slices.Concat(sheets, snapshot.Backlog))
	if err != nil {
		return cost, err
	}
	if err := l.place(ctx, parts, &cost); err != nil {
		return cost, err
	}
	err = l.swap(ctx, func(h *head) { h.Parts, h.Sheets, h.SavedAt = parts, len(sheets), time.Now().UTC() })
	if cost.Writes, cost.Bytes = cost.Writes+1, cost.Bytes+l.head.bytes(); err != nil {
		return cost, err
	}
	cost.Writes += len(without(before, l.head.chunks()))
	if err := l.deleteUnused(ctx, before); err != nil {
		return cost, err
	}
	l.claimedAt = claimedAt
	return cost, nil
}

// encode packs the parts that the head does not have yet, and takes the others from it.
func (l *Ledger) encode(first Watch, pages []encoding.BinaryMarshaler) ([]part, error) {
	saved := map[string]part{}
	for _, p := range l.head.Parts {
		if len(without(p.Chunks, l.missing)) == len(p.Chunks) {
			saved[p.SHA256] = p
		}
	}
	packOnce := func(raw []byte, err error) (part, error) {
		if p, found := saved[digest(raw)]; found || err != nil {
			return p, err
		}
		return l.packer.pack(raw)
	}

	watch, err := packOnce(json.Marshal(first))
	if err != nil {
		return nil, err
	}
	parts, digests := []part{watch}, map[encoding.BinaryMarshaler]string{}
	for _, page := range pages {
		p, found := saved[l.digests[page]]
		if !found {
			if p, err = packOnce(page.MarshalBinary()); err != nil {
				return nil, err
			}
		}
		parts, digests[page] = append(parts, p), p.SHA256
	}
	l.digests = digests
	return parts, nil
}

// place writes the parts that do not ride in the head to chunks.
func (l *Ledger) place(ctx context.Context, parts []part, cost *Cost) error {
	room := maxInlineBytes
	for i := range parts {
		p := &parts[i]
		if len(p.Chunks) > 0 {
			continue
		}
		unchanged := slices.ContainsFunc(l.head.Parts, func(old part) bool { return old.SHA256 == p.SHA256 })
		if p.Packed <= tinyPartBytes || !unchanged && p.Packed <= room {
			room -= p.Packed
			continue
		}
		for piece := range slices.Chunk(p.inline, maxChunkBytes) {
			cost.Writes, cost.Bytes = cost.Writes+1, cost.Bytes+len(piece)
			name, err := l.store.AddChunk(ctx, Record{Data: map[string][]byte{keyChunk: piece}})
			if err != nil {
				return err
			}
			p.Chunks = append(p.Chunks, name)
		}
		p.inline = nil
	}
	return nil
}

// swap writes the head with edit applied. A conflict is harmless if the head is still this replica's,
// as after a write whose answer was lost, or a label that some tool has added.
func (l *Ledger) swap(ctx context.Context, edit func(*head)) error {
	for retried := false; ; retried = true {
		next := l.head
		next.Writer, next.Sequence = l.writer, next.Sequence+1
		edit(&next)
		data, err := encodeHead(next)
		if err != nil {
			return err
		}
		next.version, err = l.store.SwapHead(ctx, Record{Version: l.head.version, Data: data})
		switch {
		case err == nil:
			l.head = next
			return nil
		case errors.Is(err, ErrNotFound):
			l.head = head{} // someone has deleted the state, so the next commit writes all of it
			return err
		case !errors.Is(err, ErrConflict) || retried:
			return err
		}
		current, err := l.readHead(ctx)
		if err != nil {
			return err
		}
		if l.isForeign(current) {
			return ErrFenced
		}
		l.head = current
	}
}

func (l *Ledger) deleteUnused(ctx context.Context, names []string) error {
	for _, name := range without(names, l.head.chunks()) {
		if err := l.store.DeleteChunk(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
