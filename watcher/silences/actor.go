package silences

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// tidyFrom is how many actions gather before the spent ones are dropped. That takes a read of the whole saved state, which is too much for each click.
const tidyFrom = 50

var _ event.Actor = (*Store)(nil)

// Save is for a caller that has seen the alert in a status. Its author may have rights in only that namespace, so no namespace can take all the room.
func (s *Store) Save(ctx context.Context, asked event.Action) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	var err error
	if key, now := asked.Series, time.Now().UTC(); asked.Verb == event.VerbSilence {
		now = now.Round(time.Second)
		err = s.saveSilence(ctx, Silence{
			Namespace: key.Namespace, Series: key.Name, Kind: key.Kind, By: asked.By, Comment: asked.Comment, CreatedAt: now, EndsAt: now.Add(asked.For),
		})
	} else {
		err = s.saveAction(ctx, status.Action{
			Verb: asked.Verb, Namespace: key.Namespace, Series: key.Name, Kind: key.Kind, Revision: asked.Revision,
			By: asked.By, Comment: asked.Comment, At: now.Truncate(time.Millisecond),
		})
	}
	if errors.Is(err, ErrFull) || errors.Is(err, ErrInvalid) {
		return event.ActionRefusal(err.Error())
	}
	return err
}

func (s *Store) saveSilence(ctx context.Context, silence Silence) error {
	if err := silence.Validate(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	id := newID()
	return s.edit(ctx, func(data map[string]string) error {
		var others []Silence
		for _, other := range decodeAll(data).Silences {
			if other.Target() == silence.Target() && other.Kind == silence.Kind && other.By == silence.By && other.Comment == silence.Comment {
				delete(data, other.ID) // a request that is sent again replaces the first
			} else {
				others = append(others, other)
			}
		}
		isOwn := func(other Silence) bool { return other.Namespace == silence.Namespace }
		if hasUsedItsShare(others, isOwn, maxSilences) {
			return fmt.Errorf("%w: namespace %s has used its share; expire some of its silences", ErrFull, silence.Namespace)
		}
		return put(data, id, silence)
	})
}

func (s *Store) saveAction(ctx context.Context, action status.Action) error {
	if err := validateAction(action); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	contents, err := s.read(ctx)
	if err != nil {
		return err
	}
	var saved daemon.Overview
	var readErr error
	if len(contents.Actions) >= tidyFrom {
		saved, readErr = daemon.ReadOverview(ctx, s.cluster, s.instance)
	}
	key := actionPrefix + newID()
	return s.edit(ctx, func(data map[string]string) error {
		if saved.IsSaved {
			dropSpent(data, saved.Overview)
		}
		isOwn := func(other status.Action) bool { return other.Namespace == action.Namespace }
		switch {
		case !hasUsedItsShare(decodeAll(data).Actions, isOwn, maxActions):
			return put(data, key, action)
		case readErr != nil:
			return readErr
		}
		return fmt.Errorf("%w: too many acknowledgements and resolves of namespace %s wait for the leader to save them; see `jobherald status`", ErrFull, action.Namespace)
	})
}

// hasUsedItsShare is true of a namespace that holds as much as is left for all the others.
func hasUsedItsShare[T any](entries []T, isOwn func(T) bool, limit int) bool {
	own := 0
	for _, entry := range entries {
		if isOwn(entry) {
			own++
		}
	}
	return own >= limit-len(entries)
}
