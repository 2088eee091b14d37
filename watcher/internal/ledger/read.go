package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
)

// readers is how many parts are decoded at a time, while no one leads.
const readers = 4

// readState has a new Ledger go on from h. It keeps the shards' bounds, so that a new leader need not write them again.
func (l *Ledger) readState(ctx context.Context, h head, fetched map[string][]byte) (State, error) {
	parts, err := l.fetchParts(ctx, h, fetched)
	loaded := State{SavedAt: h.SavedAt, Loss: h.Loss}
	l.head = h
	if err != nil || len(parts) == 0 {
		return loaded, err
	}
	unpack := func(i int, read func(io.Reader) error) error {
		if err := parts[i].unpack(read); err != nil {
			return damaged("part %d of %d: %w", i+1, len(parts), err)
		}
		return nil
	}
	var first firstPart
	if err := unpack(0, func(r io.Reader) error {
		return cmp.Or(json.NewDecoder(r).Decode(&first), migrateFormat1(&first.State))
	}); err != nil {
		return State{}, err
	}
	loaded.Watch = first.Watch

	shards := make([]decodedShard, len(parts))
	var reading errgroup.Group
	reading.SetLimit(readers)
	for i := 1; i < len(parts); i++ {
		read := func(r io.Reader) (err error) {
			shards[i], err = l.shards.decode(r, first.Outdated[i])
			return err
		}
		if i > h.Shards {
			loaded.Backlog, read = append(loaded.Backlog, parts[i]), func(io.Reader) error { return nil }
		}
		reading.Go(func() error { return unpack(i, read) })
	}
	if err := reading.Wait(); err != nil {
		return State{}, err
	}
	for i, s := range shards {
		if s.anyShard != nil {
			s.addTo(&loaded.Watch.State)
			l.digests[s.anyShard] = parts[i].SHA256
		}
	}
	migrateFormat2(&loaded.Watch.State)
	migrateFormat3(&loaded.Watch.State)
	return loaded, nil
}

// fetchParts adds to fetched the chunks that it lacks.
func (l *Ledger) fetchParts(ctx context.Context, h head, fetched map[string][]byte) (parts []*packedPart, _ error) {
	for _, p := range h.Parts {
		packed := slices.Clone(p.inline)
		for _, name := range p.Chunks {
			if _, found := fetched[name]; !found {
				chunk, err := l.store.Chunk(ctx, name)
				if errors.Is(err, ErrNotFound) {
					return nil, damaged("chunk %s: %w", name, ErrNotFound)
				} else if err != nil {
					return nil, fmt.Errorf("chunk %s: %w", name, err)
				}
				fetched[name] = chunk.Data[keyChunk]
			}
			packed = append(packed, fetched[name]...)
		}
		parts = append(parts, &packedPart{p, packed})
	}
	return parts, nil
}
