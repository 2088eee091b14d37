package silences

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// settleTime lets the leader save a CronJob that was deleted just before a resolve. Otherwise that would end its alert and miss its promise.
const settleTime = 2 * time.Second

// Outcome is what became of a Request.
type Outcome struct {
	Matches
	// Delay says why the action is saved and yet not in force. It is empty as a rule.
	Delay string
}

// Act saves one action for all that the request matches. It saves none if they are all acknowledged already.
func (s *Store) Act(ctx context.Context, request Request) (Outcome, error) {
	settledAt := time.Now().Add(settleTime)
	// The leader pages first and saves afterwards, so a request that finds nothing to do looks again.
	saved, pending, err := s.readUntil(ctx, func(present status.Overview) bool {
		action, _, err := request.plan(present)
		isSettled := request.Verb != event.VerbResolve || time.Now().After(settledAt)
		return errors.Is(err, ErrAmbiguous) || err == nil && isSettled && changesAny(action, present)
	})
	if err != nil {
		return Outcome{}, err
	} else if !saved.IsSaved {
		return Outcome{}, daemon.ErrNoAlertsSaved
	}
	present := after(saved.Overview, pending)
	action, matches, err := request.plan(present)
	if err == nil && changesAny(action, present) {
		err = s.addAction(ctx, action, saved.Overview)
	}
	return Outcome{matches, delayOf(saved)}, withDoubts(err, saved)
}

func delayOf(saved daemon.Overview) string {
	if !saved.HasLeader {
		return "no replica leads; it takes effect when one does, unless the trouble has changed by then"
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
