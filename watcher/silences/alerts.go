package silences

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

const (
	// saveTime is how long a command waits for the saved state, which as a rule is a second behind the leader.
	saveTime     = 4 * time.Second
	pollInterval = 500 * time.Millisecond
)

// Overview reads the saved state, which takes get on Secrets.
func (s *Store) Overview(ctx context.Context) (daemon.Overview, error) {
	saved, _, err := s.readUntil(ctx, func(status.Overview) bool { return true })
	return saved, err
}

// Alerts returns the open alerts, the worst and then the oldest first, and the reasons why there may be others.
func (s *Store) Alerts(ctx context.Context) (alerts []event.Alert, doubts []string, err error) {
	saved, pending, err := s.readUntil(ctx, func(status.Overview) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	for _, alert := range after(saved.Overview, pending).Alerts {
		alerts = append(alerts, alert.Alert)
	}
	states := event.States()
	slices.SortFunc(alerts, func(a, b event.Alert) int {
		return cmp.Or(slices.Index(states, a.State)-slices.Index(states, b.State), a.Since.Compare(b.Since), compareKeys(a.Key(), b.Key()))
	})
	return alerts, saved.Doubts(), nil
}

func compareKeys(a, b event.SeriesKey) int { return strings.Compare(a.String(), b.String()) }

// readUntil is readBoth, but gives a leader some time to save its alerts, and to save them as isEnough wants them.
func (s *Store) readUntil(ctx context.Context, isEnough func(present status.Overview) bool) (daemon.Overview, []status.Action, error) {
	for giveUpAt := time.Now().Add(saveTime); ; {
		saved, pending, err := s.readBoth(ctx)
		if err != nil || !saved.HasLeader || time.Now().After(giveUpAt) || saved.IsSaved && isEnough(after(saved.Overview, pending)) {
			return saved, pending, err
		}
		if clock.Sleep(ctx, pollInterval); ctx.Err() != nil {
			return saved, nil, ctx.Err()
		}
	}
}

// readBoth returns the saved state, and the actions that the leader will apply to it.
func (s *Store) readBoth(ctx context.Context) (daemon.Overview, []status.Action, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	// The ConfigMap comes first: an action that has been dropped from it is in any later state.
	contents, err := s.read(ctx)
	if err != nil {
		return daemon.Overview{}, nil, err
	}
	saved, err := daemon.ReadOverview(ctx, s.cluster, s.instance)
	if saved.SilenceProblem() != "" {
		return saved, nil, err
	}
	return saved, contents.Actions, err
}

// after returns the overview as it is once the actions have taken effect.
func after(o status.Overview, actions []status.Action) status.Overview {
	o.Alerts, o.Promises = slices.Clone(o.Alerts), maps.Clone(o.Promises)
	for _, action := range actions {
		maps.DeleteFunc(o.Promises, action.Retires)
		if action.Verb == event.VerbResolve {
			o.Alerts = slices.DeleteFunc(o.Alerts, action.Ends)
			continue
		}
		for i, alert := range o.Alerts {
			if action.Changes(alert) {
				o.Alerts[i] = new(*alert)
				o.Alerts[i].Acknowledged = action.Mark()
			}
		}
	}
	return o
}

// changesAny reports whether the action has yet to take effect on anything.
func changesAny(action status.Action, o status.Overview) bool {
	for key, deletedAt := range o.Promises {
		if action.Retires(key, deletedAt) {
			return true
		}
	}
	return slices.ContainsFunc(o.Alerts, action.Changes)
}

// MatchesAny reports whether the silence names a series that is known. It passes over the selector.
func (s Silence) MatchesAny(o daemon.Overview) bool {
	return slices.ContainsFunc(o.Series, new(s.match()).Names)
}

// WithMutes joins the silences and each jobherald/mute-until in force, which has no ID. The soonest to end is first.
func WithMutes(added []Silence, o daemon.Overview) []Silence {
	all := slices.Clone(added)
	for _, key := range slices.SortedFunc(maps.Keys(o.Mutes), compareKeys) {
		if until := o.Mutes[key]; time.Now().Before(until) {
			all = append(all, Silence{Namespace: key.Namespace, Series: key.Name, Kind: key.Kind, By: event.ByAnnotation, EndsAt: until.UTC()})
		}
	}
	slices.SortStableFunc(all, func(a, b Silence) int { return a.EndsAt.Compare(b.EndsAt) })
	return all
}
