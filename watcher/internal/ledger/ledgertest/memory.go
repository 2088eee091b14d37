// Package ledgertest has a ledger.Store in memory, for tests that need more faults than a cluster has time for.
package ledgertest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// Fate is what becomes of a write.
type Fate int

// The fates.
const (
	Succeeds Fate = iota
	IsRefused
	LosesItsAnswer
)

// ErrFault is what a write that does not succeed returns.
var ErrFault = errors.New("injected fault")

// Memory is a Store. Its fields may be used between its calls.
type Memory struct {
	// BeforeWrite, if set, decides each write's fate. It may use the store.
	BeforeWrite func() Fate
	HeadRecord  ledger.Record
	Chunks      map[string]ledger.Record

	mu       sync.Mutex
	serial   int
	setAside map[string]bool
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{Chunks: map[string]ledger.Record{}, setAside: map[string]bool{}}
}

// Edit lets change use the fields while a leader runs.
func (m *Memory) Edit(change func(*Memory)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m)
}

func (m *Memory) read(ctx context.Context, find func() ledger.Record) (ledger.Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if record := find(); record.Data != nil || ctx.Err() != nil {
		return record, ctx.Err()
	}
	return ledger.Record{}, ledger.ErrNotFound
}

func (m *Memory) write(ctx context.Context, apply func(serial string) error) (string, error) {
	fate := Succeeds
	if m.BeforeWrite != nil {
		fate = m.BeforeWrite()
	}
	if ctx.Err() != nil || fate == IsRefused {
		return "", ErrFault
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serial++
	serial := strconv.Itoa(m.serial)
	if err := apply(serial); err != nil || fate == Succeeds {
		return serial, err
	}
	return "", ErrFault
}

// Head implements ledger.Store.
func (m *Memory) Head(ctx context.Context) (ledger.Record, error) {
	return m.read(ctx, func() ledger.Record { return m.HeadRecord })
}

// Chunk implements ledger.Store.
func (m *Memory) Chunk(ctx context.Context, name string) (ledger.Record, error) {
	return m.read(ctx, func() ledger.Record { return m.Chunks[name] })
}

// SwapHead implements ledger.Store.
func (m *Memory) SwapHead(ctx context.Context, record ledger.Record) (string, error) {
	return m.write(ctx, func(version string) error {
		switch m.HeadRecord.Version {
		case record.Version:
			m.HeadRecord = ledger.Record{Version: version, Data: record.Data}
			return nil
		case "":
			return ledger.ErrNotFound
		}
		return ledger.ErrConflict
	})
}

// AddChunk implements ledger.Store.
func (m *Memory) AddChunk(ctx context.Context, record ledger.Record) (string, error) {
	return m.write(ctx, func(name string) error { m.Chunks[name] = record; return nil })
}

// DeleteChunk implements ledger.Store.
func (m *Memory) DeleteChunk(ctx context.Context, name string) error {
	_, err := m.write(ctx, func(string) error { delete(m.Chunks, name); return nil })
	return err
}

// ListChunks implements ledger.Store.
func (m *Memory) ListChunks(ctx context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Chunks)), func(name string) bool { return m.setAside[name] }), ctx.Err()
}

// SetAside implements ledger.Store.
func (m *Memory) SetAside(ctx context.Context, name string) error {
	_, err := m.write(ctx, func(string) error { m.setAside[name] = true; return nil })
	return err
}
