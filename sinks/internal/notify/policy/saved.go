package alert

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// States are saved in shards, so that a change to one has few others saved again. New ones fill one shard at a time.
const maxShardBytes = 256 << 10

// Shard holds states by name, and is part of the saved state's format. It is never changed.
type Shard map[string]State

type shard struct {
	states   Shard
	bytes    int
	snapshot *Shard // nil if the shard has changed since it was last handed out
}

func (sh *shard) add(e *entry) {
	sh.states[e.state.Name] = e.state
	sh.bytes += e.bytes
	sh.snapshot = nil
}

func (sh *shard) remove(e *entry) {
	delete(sh.states, e.state.Name)
	sh.bytes -= e.bytes
	sh.snapshot = nil
}

// hasRoomFor leaves its states room to grow, so that they seldom move.
func (sh *shard) hasRoomFor(growth int) bool { return sh.bytes+growth <= 2*maxShardBytes }

func (s *Store) shardWithRoomFor(bytes int) *shard {
	i := slices.IndexFunc(s.shards, func(sh *shard) bool { return sh.bytes == 0 || sh.bytes+bytes <= maxShardBytes })
	if i < 0 {
		return s.newShard()
	}
	return s.shards[i]
}

func (s *Store) newShard() *shard {
	sh := &shard{states: Shard{}}
	s.shards = append(s.shards, sh)
	return sh
}

// Shards returns all states for saving. A shard is the same pointer for as long as it is unchanged.
func (s *Store) Shards() (all []*Shard) {
	for _, sh := range s.shards {
		if len(sh.states) == 0 {
			continue
		}
		if sh.snapshot == nil {
			sh.snapshot = new(maps.Clone(sh.states))
		}
		all = append(all, sh.snapshot)
	}
	return all
}

// Load adds the states of a saved shard. If it fails, the Store is of no use.
func (s *Store) Load(saved Shard) error {
	if len(saved) == 0 {
		return nil
	}
	into := s.newShard()
	for name, state := range saved {
		if err := s.load(name, state, into); err != nil {
			return err
		}
	}
	return nil
}

// Add takes a state that was migrated.
func (s *Store) Add(name string, state State) error { return s.load(name, state, nil) }

func (s *Store) load(name string, state State, into *shard) error {
	state.Name, s.isStale = name, true
	err := state.check()
	if err == nil {
		err = s.put(state, into)
	}
	if err != nil {
		return fmt.Errorf("the alert %q: %w", name, err)
	}
	return nil
}

// check refuses what the policy could not have written.
func (s State) check() error {
	switch {
	case s.Ending != nil && s.Ending.Event == nil, slices.ContainsFunc(s.Troubles, func(t Trouble) bool { return t.Event == nil }):
		return errors.New("it lacks an event")
	case (s.Told != nil) != (s.Ending != nil || s.worst(isTold) != nil), s.ExpiresAt.IsZero():
		return errors.New("its parts do not fit together")
	}
	return nil
}
