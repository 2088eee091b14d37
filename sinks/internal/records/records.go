// Package records buffers what the sinks have done with each event, until a sink that keeps a history has stored it.
package records

import (
	"context"
	"iter"
	"log/slog"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/paged"
)

const (
	maxRecords = 50_000
	// batchSize is how many records are saved in a page, written at once, or dropped at the limit.
	batchSize = 500
	// writeDelay lets most deliveries end before they are first written, and gathers them into one write.
	writeDelay = 250 * time.Millisecond
)

// Page is part of the saved state's format.
type Page []extension.Record

// Buffer holds the records that one recorder has yet to take: the latest for each event and sink, oldest first.
type Buffer struct {
	log     *slog.Logger
	changed func()
	added   chan struct{}

	mu      sync.Mutex
	records *paged.Store[extension.RecordKey, extension.Record, Page]
}

// NewBuffer makes an empty one, which calls changed after each change.
func NewBuffer(log *slog.Logger, changed func()) *Buffer {
	b := &Buffer{log: log, changed: changed, added: make(chan struct{}, 1)}
	b.Restore(nil)
	return b
}

// Add never waits for the recorder. At the limit it drops the oldest records of the namespace that holds most.
func (b *Buffer) Add(r extension.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// As in the database, a reminder does not hide the first delivery.
	if before, _ := b.records.Get(r.RecordKey); before.State == extension.Delivered {
		return
	}
	b.records.Put(r.RecordKey, r, 1)
	if b.records.Len() > maxRecords {
		b.records.Shrink(b.records.Len()-batchSize, func(r extension.Record) (string, int64) { return r.Namespace, 0 })
		b.log.Warn("too many records of deliveries wait for the history; the oldest of the namespace that has most are dropped", "dropped", batchSize)
	}
	b.changed()
	chans.Notify(b.added)
}

// Write hands the records to the recorder until ctx ends. It logs no failure, because the sink's events and reports meet the same.
func (b *Buffer) Write(ctx context.Context, recorder extension.Recorder) {
	firstBackoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 15 * time.Second, Steps: math.MaxInt}
	for backoff := firstBackoff; ctx.Err() == nil; {
		b.mu.Lock()
		batch := b.oldest()
		b.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-ctx.Done():
			case <-b.added:
				clock.Sleep(ctx, writeDelay)
			}
			continue
		}
		if err := recorder.Record(ctx, batch); err != nil {
			clock.Sleep(ctx, backoff.Step())
			continue
		}
		backoff = firstBackoff
		b.remove(batch)
		if len(batch) < batchSize {
			clock.Sleep(ctx, writeDelay)
		}
	}
}

func (b *Buffer) oldest() (batch []extension.Record) {
	for r := range b.records.Values() {
		if len(batch) == batchSize {
			break
		}
		batch = append(batch, r)
	}
	return batch
}

// remove keeps each record that has changed since it was written. Those go last, so that they hold up no others.
func (b *Buffer) remove(written []extension.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range written {
		latest, found := b.records.Get(r.RecordKey)
		b.records.Delete(r.RecordKey)
		if found && latest != r {
			b.records.Put(r.RecordKey, latest, 1)
		}
	}
	b.changed()
}

// Pages returns all records for saving. A page is the same pointer for as long as it is unchanged.
func (b *Buffer) Pages() []*Page {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records.Pages()
}

// Restore replaces the records with saved ones.
func (b *Buffer) Restore(saved []*Page) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = paged.New(batchSize, freeze)
	for _, page := range saved {
		b.records.StartPage()
		for _, r := range *page {
			b.records.Put(r.RecordKey, r, 1)
		}
	}
}

func freeze(records iter.Seq2[extension.RecordKey, extension.Record]) (page Page) {
	for _, r := range records {
		page = append(page, r)
	}
	return page
}
