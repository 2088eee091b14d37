package ledger

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// A Secret holds 1 MiB.
	maxChunkBytes = 768 << 10
	// What has just changed is stored in the head up to this much, so that most commits are one write.
	maxInlineBytes = 128 << 10
	// A part that has stopped changing moves to a chunk, unless it is this small.
	tinyPartBytes = 4 << 10
	// A move and its undoing take two writes, which weigh as much in the budget as moveBytes. So a busy leader keeps
	// up to spareBytes of unchanged parts in the head, where they may well change again, until one has cost as much.
	spareBytes = 12 << 10
	moveBytes  = 48 << 10

	sweepInterval = 10 * time.Minute
	// hurriedRequests is how many chunks a hurried commit writes or deletes at a time.
	hurriedRequests = 8
)

// ErrUnusedChunks is wrapped by the error of a commit that has saved the state, and then could not delete what it replaced.
var ErrUnusedChunks = errors.New("cannot delete unused chunks")

// ErrPackingCutShort is wrapped by the error of a commit whose time ran out before it had compressed the state.
var ErrPackingCutShort = errors.New("the state was still being compressed")

// Cost is what a commit asked of the API server.
type Cost struct {
	Writes, Bytes int
	// Chunks counts those of the writes that stored a chunk.
	Chunks int
	// Restored counts the records that someone had deleted, and that the commit has made good.
	Restored int
}

// Commit replaces the saved state with snapshot, wholly or not at all.
func (l *Ledger) Commit(ctx context.Context, snapshot Snapshot) (Cost, error) {
	c := &commit{Ledger: l, requests: 1, level: gzip.DefaultCompression}
	if snapshot.IsHurried {
		c.requests, c.level = hurriedRequests, gzip.BestSpeed
	}
	isSweepDue := time.Since(l.claimedAt) > sweepInterval && !snapshot.IsIdle && !snapshot.IsHurried
	// After a failure, a claim keeps chunks from piling up behind a head that cannot be written.
	if l.claimedAt.IsZero() || isSweepDue {
		c.cost = Cost{Writes: 1, Bytes: l.head.bytes()}
		if err := l.claim(ctx, c.requests); err != nil {
			return c.cost, err
		}
	}
	claimedAt := l.claimedAt
	l.claimedAt = time.Time{}

	l.shards.update(&snapshot.Watch.State)
	err := c.write(ctx, snapshot)
	if err == nil && l.restoredHead { // whoever deleted it may have deleted the chunks too
		l.restoredHead = false
		c.cost.Restored++
		var missing int
		missing, err = l.FindMissing(ctx)
		if missing > 0 {
			err = c.write(ctx, snapshot)
		}
	}
	if err == nil {
		l.claimedAt = claimedAt
	}
	return c.cost, err
}

// commit is one call of Commit.
type commit struct {
	*Ledger
	requests, level int

	mu   sync.Mutex // guards cost and prepared while chunks are written
	cost Cost
}

func (c *commit) write(ctx context.Context, snapshot Snapshot) error {
	before := c.chunksInUse()
	known := c.knownParts()
	shards := c.shards.list(func(s encodable) bool { return known[c.digests[s]].SHA256 != "" })
	first := &firstPart{snapshot.Watch, map[int]bitset{}}
	sources := []encodable{first}
	for i, s := range shards {
		if outdated := s.outdatedRecords(); len(outdated) > 0 {
			first.Outdated[i+1] = outdated
		}
		sources = append(sources, s)
	}
	for _, page := range snapshot.Backlog {
		sources = append(sources, backlogPage{page})
	}
	parts, err := c.encode(ctx, sources, known)
	if err != nil {
		return err
	}
	if err := forEach(ctx, c.tooLargeForHead(parts, snapshot.IsIdle), c.requests, c.writeChunks); err != nil {
		return err
	}
	err = c.swap(ctx, func(h *head) { h.Parts, h.Shards, h.SavedAt, h.Leftovers = parts, len(shards), snapshot.At.UTC(), nil })
	c.cost.Writes++
	c.cost.Bytes += c.head.bytes()
	if err != nil {
		return err
	}
	c.cost.Restored += len(c.missing)
	c.prepared, c.missing = nil, nil
	c.cost.Writes += len(without(before, c.head.chunks()))
	if err := c.deleteUnused(ctx, before, c.requests); err != nil {
		return fmt.Errorf("%w: %w", ErrUnusedChunks, err)
	}
	return nil
}

// knownParts returns, by digest, those in the head and those of a commit that failed.
func (c *commit) knownParts() map[string]part {
	known := map[string]part{}
	for _, p := range slices.Concat(slices.Collect(maps.Values(c.prepared)), c.head.Parts) {
		if len(without(p.Chunks, c.missing)) == len(p.Chunks) && len(known[p.SHA256].Chunks) == 0 {
			known[p.SHA256] = p
		}
	}
	return known
}

// encode packs the parts that are not known.
func (c *commit) encode(ctx context.Context, sources []encodable, known map[string]part) ([]part, error) {
	var parts []part
	digests, prepared := map[encodable]string{}, map[string]part{}
	for _, source := range sources {
		p, found := known[c.digests[source]]
		if !found && ctx.Err() != nil {
			continue // the parts that are ready are still noted for the next commit
		} else if !found {
			packed, err := c.packer.pack(source, c.level)
			if err != nil {
				return nil, err
			}
			p, found = known[packed.SHA256] // as for a new leader's backlog
			if !found {
				p = packed
			}
		}
		parts, digests[source], prepared[p.SHA256] = append(parts, p), p.SHA256, p
	}
	c.digests, c.prepared = digests, prepared
	if len(parts) < len(sources) {
		return nil, fmt.Errorf("%w: %w", ErrPackingCutShort, ctx.Err())
	}
	return parts, nil
}

// tooLargeForHead returns the parts that must be written to chunks.
func (l *Ledger) tooLargeForHead(parts []part, isIdle bool) (large []*part) {
	room, spare, carried := maxInlineBytes, spareBytes, map[string]int{}
	for i := range parts {
		p := &parts[i]
		if len(p.Chunks) > 0 {
			continue
		}
		unchanged := slices.ContainsFunc(l.head.Parts, func(old part) bool { return old.SHA256 == p.SHA256 })
		if unchanged && p.Packed > tinyPartBytes {
			carried[p.SHA256] = l.carried[p.SHA256] + p.Packed
			staysInHead := !isIdle && p.Packed <= spare && carried[p.SHA256] < moveBytes
			if !staysInHead {
				large = append(large, p)
				continue
			}
			spare -= p.Packed
		}
		if p.Packed <= tinyPartBytes || p.Packed <= room {
			room -= p.Packed
		} else {
			large = append(large, p)
		}
	}
	l.carried = carried
	return large
}

func (c *commit) writeChunks(ctx context.Context, p *part) error {
	for piece := range slices.Chunk(p.inline, maxChunkBytes) {
		name, err := c.store.AddChunk(ctx, Record{Data: map[string][]byte{keyChunk: piece}})
		c.mu.Lock()
		c.cost.Writes++
		c.cost.Bytes += len(piece)
		c.mu.Unlock()
		if err != nil {
			return err
		}
		p.Chunks = append(p.Chunks, name)
	}
	p.inline = nil
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepared[p.SHA256] = *p
	c.cost.Chunks += len(p.Chunks)
	return nil
}
