package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/paged"
)

const pageBytes = 256 << 10

// States is a page of states by name, and part of the saved state's format.
type States map[string]State

// NewStore starts from saved pages, each of which must have passed [States.Check].
func NewStore(saved []*States) *Store {
	freeze := func(page iter.Seq2[string, State]) States { return maps.Collect(page) }
	s := &Store{states: paged.New(pageBytes, freeze), due: map[string]time.Time{}, isStale: true}
	for _, page := range saved {
		s.states.StartPage()
		for _, name := range slices.Sorted(maps.Keys(*page)) {
			state := (*page)[name]
			state.Name = name
			_ = s.put(state) // Check has encoded it
		}
	}
	return s
}

// Pages returns all states for saving. A page is the same pointer for as long as it is unchanged.
func (s *Store) Pages() []*States { return s.states.Pages() }

// Check refuses what the policy could not have written.
func (page States) Check() error {
	for name, state := range page {
		if err := state.check(); err != nil {
			return fmt.Errorf("the alert %q: %w", name, err)
		}
	}
	return nil
}

func (s State) check() error {
	lacksEvent := func(t Trouble) bool { return t.Event == nil }
	endingLacksEvent := s.Ending != nil && s.Ending.Event == nil
	if endingLacksEvent || slices.ContainsFunc(s.Troubles, lacksEvent) {
		return errors.New("it lacks an event")
	}
	mustBeOpen := s.Ending != nil || s.worst(isTold) != nil
	if isOpen := s.Told != nil; isOpen != mustBeOpen || s.ExpiresAt.IsZero() {
		return errors.New("its parts do not fit together")
	}
	_, err := json.Marshal(s)
	return err
}
