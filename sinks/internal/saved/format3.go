package saved

import (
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
	Ending *struct {
		Event *event.Event `json:"event"`
	} `json:"ending"`
	LastTold map[event.Type]time.Time `json:"lastTold"`
}

type oldTrouble struct {
	Event  *event.Event `json:"event"`
	Hints  event.Hints  `json:"hints"`
	IsTold bool         `json:"isTold"`
}

type oldTold struct {
	Key      string         `json:"key"`
	OpenID   string         `json:"openID"`
	Severity event.Severity `json:"severity"`
	Audience string         `json:"audience"`
	At       time.Time      `json:"at"`
}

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
		for _, t := range old.Troubles {
			s.Migrated = append(s.Migrated, event.Notice{Event: *t.Event, Hints: t.Hints})
		}
		if old.Told != nil {
			key, entry := old.entry()
			page[key.String()] = entry
		}
	}
	if len(page) > 0 {
		s.Log = append(s.Log, &page)
	}
	s.oldAlerts = nil
	return nil
}

func (a oldAlert) complete() error {
	var events []*event.Event
	for _, t := range a.Troubles {
		events = append(events, t.Event)
	}
	if a.Ending != nil {
		events = append(events, a.Ending.Event)
	}
	if slices.Contains(events, nil) || a.Told != nil && len(events) == 0 {
		return errors.New("it lacks an event")
	}
	for _, e := range events {
		completeEvent(e)
		if cannotBeSaved(e.Time) {
			return errors.New("a time is out of range")
		}
	}
	return nil
}

// entry keeps the key that the alert was opened with. If a CronJob and a Job of one name shared it, it stays with the CronJob.
func (a oldAlert) entry() (key event.SeriesKey, _ *notify.Entry) {
	told := slices.DeleteFunc(slices.Clone(a.Troubles), func(t oldTrouble) bool { return !t.IsTold })
	if a.Ending != nil {
		key = a.Ending.Event.Data.SeriesKey()
	} else {
		key = a.Troubles[0].Event.Data.SeriesKey()
	}
	for _, t := range told {
		if key = t.Event.Data.SeriesKey(); key.Kind == event.SeriesCronJob {
			break
		}
	}
	entry := &notify.Entry{
		OpenID: a.Told.OpenID, Opened: notify.Unknown, Key: a.Told.Key, Severity: a.Told.Severity, Audience: a.Told.Audience, At: notify.MillisOf(a.Told.At),
	}
	for _, t := range told {
		isListed := slices.ContainsFunc(entry.Told, func(other notify.Told) bool { return other.Type == t.Event.Type })
		if t.Event.Data.SeriesKey() == key && !isListed {
			entry.Told = append(entry.Told, notify.Told{Type: t.Event.Type, Began: notify.Unknown, Revision: notify.Unknown, At: notify.MillisOf(a.LastTold[t.Event.Type])})
		}
	}
	return key, entry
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
