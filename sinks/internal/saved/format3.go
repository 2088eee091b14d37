package saved

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/watcher/event"
)

// In format 3 each sink for people had a set of alerts of its own. What the sink was told becomes its log,
// and the events of the troubles go to the watcher, which makes the one set of them.

// oldAlerts is a page of that set, by "namespace/series".
type oldAlerts map[string]oldAlert

type oldAlert struct {
	Troubles []oldTrouble `json:"troubles"`
	// Told is nil unless the sink had the alert open.
	Told *oldTold `json:"told"`
	// Ending is set if the alert only waited for its end.
	Ending   *oldTrouble              `json:"ending"`
	LastTold map[event.Type]time.Time `json:"lastTold"`
	Tally    oldTally                 `json:"history"`
}

type oldTrouble struct {
	Event  *event.Event `json:"event"`
	Hints  event.Hints  `json:"hints"`
	Since  time.Time    `json:"since"`
	IsTold bool         `json:"isTold"`
}

type oldTold struct {
	Key        string         `json:"key"`
	OpenID     string         `json:"openID"`
	Since      time.Time      `json:"since"`
	Severity   event.Severity `json:"severity"`
	Was        string         `json:"was"`
	Audience   string         `json:"audience"`
	At         time.Time      `json:"at"`
	IsFlapping bool           `json:"isFlapping"`
}

type oldTally struct {
	Runs       int  `json:"runs"`
	Failures   int  `json:"failures"`
	Streaks    int  `json:"streaks"`
	IsFlapping bool `json:"isFlapping"`
}

// persistentStreaks is how many streaks of failures format 3 called flapping, however slowly they came.
const persistentStreaks = 4

func (s *Sink) addOldAlerts(page oldAlerts) {
	if s.oldAlerts == nil {
		s.oldAlerts = oldAlerts{}
	}
	maps.Copy(s.oldAlerts, page)
}

// moveAlertsToLog fails on what no release has written.
func (s *Sink) moveAlertsToLog() error {
	page := notify.Page{}
	for _, name := range slices.Sorted(maps.Keys(s.oldAlerts)) {
		old := s.oldAlerts[name]
		if err := old.complete(); err != nil {
			return fmt.Errorf("the alert %q: %w", name, err)
		}
		old.restoreFlapping()
		s.Migrated = append(s.Migrated, old.notices()...)
		maps.Copy(page, old.entries())
	}
	if len(page) > 0 {
		s.Log = append(s.Log, &page)
	}
	s.oldAlerts = nil
	return nil
}

// events returns the troubles and the ending.
func (a oldAlert) events() []oldTrouble {
	if a.Ending == nil {
		return a.Troubles
	}
	return append(slices.Clip(a.Troubles), *a.Ending)
}

func (a oldAlert) complete() error {
	all := a.events()
	if slices.ContainsFunc(all, func(t oldTrouble) bool { return t.Event == nil }) || a.Told != nil && len(all) == 0 {
		return errors.New("it lacks an event")
	}
	for _, t := range all {
		completeEvent(t.Event)
		if slices.ContainsFunc([]time.Time{t.Event.Time, t.Since, t.Hints.MuteUntil, valueOf(a.Told).Since}, cannotBeSaved) {
			return errors.New("a time is out of range")
		}
	}
	return nil
}

func (a oldAlert) waitsToBeSteady() bool { return a.Ending != nil && valueOf(a.Told).IsFlapping }

// restoreFlapping gives a failure back to an alert that only waited to be called steady. Format 3 kept just its summary.
func (a *oldAlert) restoreFlapping() {
	if !a.waitsToBeSteady() {
		return
	}
	good := a.Ending.Event
	failure := event.Data{Cluster: good.Data.Cluster, Summary: a.Told.Was, CronJob: good.Data.CronJob, Series: good.Data.Series}
	failure.Job = &event.Job{Namespace: good.Data.Namespace(), Name: good.Data.Series.Name, Labels: good.Data.Labels(), Outcome: event.OutcomeFailed}
	e := event.New(good.ID+"_flapping", event.JobFailed, good.Time.Add(-time.Second), failure)
	a.Troubles = append(a.Troubles, oldTrouble{Event: &e, Hints: a.Ending.Hints, IsTold: true})
}

// notices sets on each trouble's event what the alert knew beyond that.
func (a oldAlert) notices() (notices []event.Notice) {
	for _, t := range a.Troubles {
		known := &event.AlertDetail{Conditions: []event.Condition{{Event: t.Event, Since: t.Since}}}
		if t.IsTold && len(a.seriesTold()) == 1 {
			known.Since = valueOf(a.Told).Since
		}
		if a.Tally.IsFlapping {
			known.Flapping = &event.Flapping{Failures: a.Tally.Failures, Runs: a.Tally.Runs, Persists: a.Tally.Streaks >= persistentStreaks}
		}
		notices = append(notices, event.Notice{Event: *t.Event, Hints: t.Hints, Alert: known})
	}
	if a.waitsToBeSteady() {
		notices = append(notices, event.Notice{Event: *a.Ending.Event, Hints: a.Ending.Hints})
	}
	return notices
}

// seriesTold lists those that the sink's open alert is about. They are several if series of different kinds share their name.
func (a oldAlert) seriesTold() (keys []event.SeriesKey) {
	if a.Told == nil {
		return nil
	}
	for _, t := range a.Troubles {
		if key := t.Event.Data.SeriesKey(); t.IsTold && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		keys = append(keys, a.events()[0].Event.Data.SeriesKey())
	}
	return keys
}

// hiddenTwin returns the series whose failure another of its name may have replaced, since format 3 kept only the latest.
// If it has no alert, its entry goes without a word.
func (a oldAlert) hiddenTwin() (twin event.SeriesKey, found bool) {
	for _, t := range a.Troubles {
		if t.IsTold && t.Event.Type == event.JobFailed && a.Tally.Failures > t.Event.Data.Series.ConsecutiveFailures {
			twin = t.Event.Data.SeriesKey()
			if twin.Kind == event.SeriesCronJob {
				twin.Kind = event.SeriesJob
			} else {
				twin.Kind = event.SeriesCronJob
			}
			return twin, a.Told != nil
		}
	}
	return twin, false
}

// entries keeps the key that the alert was opened with, and the waits of repeatAfter.
func (a oldAlert) entries() notify.Page {
	page, open := notify.Page{}, a.seriesTold()
	twin, hasTwin := a.hiddenTwin()
	if hasTwin && !slices.Contains(open, twin) {
		open = append(open, twin)
	}
	for _, key := range open {
		page[key.String()] = &notify.Entry{
			OpenID: a.Told.OpenID, Opened: notify.Unknown, Key: a.Told.Key, SharesKey: len(open) > 1,
			Severity: a.Told.Severity, Audience: a.Told.Audience, At: notify.MillisOf(a.Told.At), Flapping: a.Told.IsFlapping,
		}
	}
	if hasTwin {
		page[twin.String()].Told = []notify.Told{{Type: event.JobFailed, Began: notify.Unknown, Revision: notify.Unknown, At: notify.MillisOf(a.LastTold[event.JobFailed])}}
	}
	for _, t := range a.Troubles {
		told := notify.Told{Type: t.Event.Type, At: notify.MillisOf(a.LastTold[t.Event.Type])}
		if t.IsTold && a.Told != nil {
			told.Began, told.Revision = notify.Unknown, notify.Unknown
		} else if told.At == 0 {
			continue
		}
		name := t.Event.Data.SeriesKey().String()
		entry := cmp.Or(page[name], &notify.Entry{})
		// Several CronJobs of one series each had a trouble of the type.
		if i := slices.IndexFunc(entry.Told, func(other notify.Told) bool { return other.Type == told.Type }); i < 0 {
			entry.Told = append(entry.Told, told)
		} else if t.IsTold {
			entry.Told[i] = told
		}
		page[name] = entry
	}
	return page
}

// migrateUnrouted also gives the watcher the events that had yet to open or end an alert. One that has saved alerts of its own passes over them.
func (s *Sink) migrateUnrouted() {
	for _, page := range s.Queue.Pages {
		for _, saved := range *page {
			notice := event.Notice{Hints: valueOf(saved.Hints)}
			if text, _ := saved.Body.MarshalJSON(); saved.Unrouted && json.Unmarshal(text, &notice.Event) == nil {
				s.Migrated = append(s.Migrated, notice)
			}
		}
	}
}
