package status

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxSilencesShown bounds a status, since one wide silence goes into that of every series.
const maxSilencesShown = 5

// SetMarks puts what people have said in force. It returns the silences that have come, gone or changed, for the caller to touch the series that they name.
func (b *Board) SetMarks(marks *Marks, now time.Time) (changed []*config.Silence) {
	maps.DeleteFunc(b.resolved, func(_ event.SeriesKey, action *Action) bool { return !slices.Contains(marks.Actions, *action) })
	before, after := silencesByID(b.marks), silencesByID(marks)
	for id, silence := range before {
		if reflect.DeepEqual(silence, after[id]) {
			delete(after, id)
		} else {
			changed = append(changed, silence)
		}
	}
	b.marks = marks
	b.reviewMarks(now)
	return slices.AppendSeq(changed, maps.Values(after))
}

// silencesByID numbers the config's windows, which come first.
func silencesByID(marks *Marks) map[string]*config.Silence {
	byID := map[string]*config.Silence{}
	for i := range marks.Silences {
		byID[cmp.Or(marks.Silences[i].ID, fmt.Sprint("#", i))] = &marks.Silences[i]
	}
	return byID
}

// reviewMarks begins a step for each alert that the marks would change.
func (b *Board) reviewMarks(now time.Time) {
	b.windowAt = time.Time{}
	for i := range b.marks.Silences {
		b.windowAt = clock.EarlierSet(b.windowAt, b.marks.Silences[i].NextStart(now))
	}
	b.wakeAt(b.windowAt)
	for _, record := range b.sorted(func(record *state.Alert) bool { return b.wouldChange(&record.AlertDetail, now) }) {
		b.step(record.Key())
	}
}

func (b *Board) wouldChange(alert *event.AlertDetail, now time.Time) bool {
	for i := range b.marks.Actions {
		if b.marks.Actions[i].Changes(alert) {
			return true
		}
	}
	for i := range alert.Conditions {
		c := &alert.Conditions[i]
		if !b.SilenceOf(c.Event, c.Hints, now).Equal(c.Silenced) {
			return true
		}
	}
	return false
}

// SilenceOf returns the silence that covers the event, or nil.
func (b *Board) SilenceOf(e *event.Event, hints event.Hints, now time.Time) *event.Mark {
	return config.SilenceOf(b.marks.Silences, e, hints, now)
}

// silencesOf returns those that hold for a series, whose alert may be nil, and when time alone next changes that.
func (b *Board) silencesOf(key event.SeriesKey, alert *event.AlertDetail, recurs bool, now time.Time) (holding []event.Silence, changesAt time.Time) {
	conditions := cmp.Or(alert, &event.AlertDetail{}).Conditions
	for i := range b.marks.Silences {
		silence := &b.marks.Silences[i]
		// A wide silence would have the history write every finished Job again.
		isWorthShowing := recurs || alert != nil || silence.Target == key.Namespace+"/"+key.Name
		if !isWorthShowing || !silence.Match.Names(key) {
			continue
		}
		changesAt = clock.EarlierSet(changesAt, silence.NextStart(now))
		covers := func(c event.Condition) bool { return !silence.Until(c.Event, now).IsZero() }
		if end := silence.End(now); !end.IsZero() && (silence.Match.GoesByName() || slices.ContainsFunc(conditions, covers)) {
			holding = append(holding, event.Silence{Mark: silence.Mark(end), ID: silence.ID, Target: silence.Target})
		}
	}
	var muteUntil time.Time
	for _, uid := range b.Members(key) {
		if cronJob := b.cronJobs[uid]; !cronJob.isDeleted {
			muteUntil = clock.Later(muteUntil, cronJob.muteUntil)
		}
	}
	for i := range conditions {
		muteUntil = clock.Later(muteUntil, conditions[i].Hints.MuteUntil)
	}
	if muteUntil.After(now) {
		holding = append(holding, event.Silence{Mark: event.Mark{By: event.ByAnnotation, Until: muteUntil}})
	}
	slices.SortStableFunc(holding, func(a, b event.Silence) int { return b.Until.Compare(a.Until) })
	if len(holding) > 0 {
		changesAt = clock.EarlierSet(changesAt, holding[len(holding)-1].Until)
	}
	return holding[:min(len(holding), maxSilencesShown)], changesAt
}

// silence marks each condition, and the alert if that is all of them.
func (b *Board) silence(s *step, now time.Time) {
	if !s.IsOpen() {
		return
	}
	var soonest *event.Mark
	areAll := true
	for i := range s.Conditions {
		c := &s.Conditions[i]
		if mark := b.SilenceOf(c.Event, c.Hints, now); !mark.Equal(c.Silenced) {
			c.Silenced = mark
		}
		areAll = areAll && c.Silenced != nil
		if areAll && (soonest == nil || c.Silenced.Until.Before(soonest.Until)) {
			soonest = c.Silenced
		}
	}
	s.Silenced = nil
	if areAll {
		s.Silenced = soonest
	}
}

// applyActions goes by the alert as it was before the step, which is all that their authors can have seen.
func (b *Board) applyActions(s *step, now time.Time) {
	if s.before == nil {
		return
	}
	for i := range b.marks.Actions {
		action := &b.marks.Actions[i]
		switch {
		case !action.Changes(&s.before.AlertDetail):
		case action.Verb == event.VerbResolve:
			mark := action.Mark()
			clause := mark.By + " has resolved it"
			if mark.Comment != "" {
				clause += ": " + mark.Comment
			}
			s.endIf(action.hasSeen, Ending{event.EndedResolved, clause})
			s.renewPromise(now)
			b.resolved[s.key] = action
		case s.Acknowledged == nil && s.Changed != unstamped:
			s.Acknowledged = action.Mark()
		}
	}
}

// renewPromise has a CronJob's promise count from the resolve. Otherwise one that never succeeds again would never be heard of again.
func (s *step) renewPromise(now time.Time) {
	if c := s.Condition(event.CronJobStale); c != nil && slices.Contains(s.Dismissed, event.CronJobStale) {
		within := time.Duration(c.Event.Data.CronJob.SuccessWithinSeconds) * time.Second
		s.StaleAgainAt = now.Add(cmp.Or(within, day)).UTC()
	}
}
