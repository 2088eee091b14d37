package silences

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// The leader pages first and saves about a second later, so a request that finds nothing to do looks again for a while.
const (
	saveTime     = 4 * time.Second
	pollInterval = 500 * time.Millisecond
)

// Outcome is what became of a Request.
type Outcome struct {
	Matches
	// Delay says why the action is saved and yet not in force. It is empty as a rule.
	Delay string
}

// Act saves one action for all that the request matches. It saves none if they are all acknowledged already.
func (s *Store) Act(ctx context.Context, request Request) (Outcome, error) {
	for giveUpAt := time.Now().Add(saveTime); ; {
		saved, pending, err := s.readBoth(ctx)
		if err != nil {
			return Outcome{}, err
		}
		present := after(saved.Overview, pending)
		action, matches, err := request.plan(present)
		outcome := Outcome{matches, delayOf(saved)}
		switch {
		case !saved.IsSaved:
			err = daemon.ErrNoAlertsSaved
		case errors.Is(err, ErrAmbiguous):
			return Outcome{}, err
		case err == nil && changesAny(action, present):
			return outcome, s.addAction(ctx, action, saved.Overview)
		}
		if !saved.HasLeader || time.Now().After(giveUpAt) {
			return outcome, withDoubts(err, saved)
		}
		select {
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func delayOf(saved daemon.Overview) string {
	if !saved.HasLeader {
		return "no replica leads; it takes effect when one does"
	}
	if problem := saved.SilenceProblem(); problem != "" {
		return "the leader " + problem
	}
	return ""
}

// withDoubts keeps an alert that the saved state lacks from passing for one that has ended.
func withDoubts(err error, saved daemon.Overview) error {
	if errors.Is(err, ErrNoMatch) {
		for _, doubt := range saved.Doubts() {
			err = fmt.Errorf("%w\nThe alerts may be out of date: %s", err, doubt)
		}
	}
	return err
}

func (s *Store) addAction(ctx context.Context, action status.Action, saved status.Overview) error {
	if err := validateAction(action); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	key := actionPrefix + newID()
	return s.edit(ctx, func(data map[string]string) error {
		dropSpent(data, saved)
		return put(data, key, action)
	})
}

// dropSpent drops the actions whose effect is in the saved state. One whose author saw a later state may be about an alert that this one lacks.
func dropSpent(data map[string]string, saved status.Overview) {
	maps.DeleteFunc(data, func(key, value string) bool {
		if !isAction(key) {
			return false
		}
		action, err := decodeAction(value)
		return err == nil && action.Revision <= saved.Revision && !changesAny(action, saved)
	})
}
