package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Claim rewrites the head as it is, which fences the former leader, and deletes stray chunks.
func (l *Ledger) Claim(ctx context.Context) error { return l.claim(ctx, 1) }

func (l *Ledger) claim(ctx context.Context, requests int) error {
	l.claimedAt = time.Time{}
	// The list comes first: if the swap then succeeds, none of these chunks is a later leader's.
	listed, err := l.store.ListChunks(ctx)
	if err != nil {
		return err
	}
	l.noteLeftovers(listed)
	if err := l.swap(ctx, func(*head) {}); err != nil {
		return err
	}
	l.missing = without(l.chunksInUse(), listed)
	err = forEach(ctx, l.head.Leftovers, hurriedRequests, l.store.SetAside)
	if err == nil {
		err = l.deleteUnused(ctx, without(listed, l.head.Leftovers), requests)
	}
	if err == nil {
		l.claimedAt = time.Now()
	}
	return err
}

// FindMissing returns how many of the chunks in use someone has deleted. The next commit writes them again.
func (l *Ledger) FindMissing(ctx context.Context) (int, error) {
	inUse := l.chunksInUse()
	if len(inUse) == 0 {
		return 0, nil
	}
	listed, err := l.store.ListChunks(ctx)
	if err != nil {
		return 0, err
	}
	l.missing = without(inUse, listed)
	return len(l.missing), nil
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
		case errors.Is(err, ErrNotFound) && l.head.version != "":
			l.head.version, l.restoredHead = "", true
			continue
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

func (l *Ledger) chunksInUse() []string {
	inHead := l.head.chunks()
	return append(inHead, without(chunksOf(maps.Values(l.prepared)), inHead)...)
}

func (l *Ledger) deleteUnused(ctx context.Context, names []string, requests int) error {
	return forEach(ctx, without(names, l.chunksInUse()), requests, l.store.DeleteChunk)
}

// forEach calls do for so many items at a time. After an error it begins no more calls, and lets the others finish.
func forEach[T any](ctx context.Context, items []T, atOnce int, do func(context.Context, T) error) error {
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil //nolint:nilerr // Wait returns the first error
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
