package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
)

// withholdStored writes the body anew, which also drops any field that this release does not know.
func (k *keys) withholdStored(e *Event, has Rights) (err error) {
	type data struct {
		event.Data
		Withheld []string `json:"withheld,omitempty"`
	}
	e.Withheld, _ = k.withholdEvent(&e.Event, has)
	e.Body, err = json.Marshal(struct {
		event.Event
		Data data `json:"data"`
	}{e.Event, data{e.Data, e.Withheld.Names()}})
	return err
}

func (s *Store) restrictEvents(ctx context.Context, scope Scope, events []Event) error {
	return restrict(ctx, scope, events, placeOfEvent, s.keys.Load().withholdStored)
}

// restrictSelector keeps a selector from showing a CronJob's labels, by leaving out the events that have them.
func (s *Store) restrictSelector(ctx context.Context, scope Scope, filter EventFilter, where *conditions) error {
	if scope.Review == nil || len(requirementsOf(filter.Selector)) == 0 {
		return nil
	}
	allowed, err := s.namespacesWith(ctx, scope, filter.Namespace, ListCronJobs)
	allowed = append(allowed, "") // a list cannot be empty
	where.add("(e.outcome <> '' OR e.namespace IN "+placeholderList(len(allowed))+")", valuesOf(allowed)...)
	return err
}

// scopeOfCause keeps a filter from showing a cause, by leaving out the namespaces in which that is withheld.
func (s *Store) scopeOfCause(ctx context.Context, scope Scope, filter Filter) (_ Scope, err error) {
	if needed := shortCauseNeeds(filter.Cause); scope.Review != nil && needed != 0 {
		scope.Namespaces, err = s.namespacesWith(ctx, scope, filter.Namespace, needed)
		scope.AllNamespaces = false
	}
	return scope, err
}

// namespacesWith returns those of the scope in which the caller has the rights. Unless only is empty, it asks about no other.
func (s *Store) namespacesWith(ctx context.Context, scope Scope, only string, rights Rights) (names []string, err error) {
	namespaces, err := s.Namespaces(ctx, scope)
	for _, namespace := range namespaces {
		if only == "" || namespace.Name == only {
			names = append(names, namespace.Name)
		}
	}
	for _, right := range rights.Each() {
		if err == nil {
			names, err = scope.Review(ctx, right, names)
		}
	}
	return names, err
}

func (k *keys) withholdRun(r *storedRun, has Rights) error {
	r.withheld, _ = k.withholdEvent(&r.described, has)
	if r.caused != nil {
		missing, _ := k.withholdEvent(r.caused, has)
		r.withheld |= missing
	}
	return nil
}

// withholdDetail shows a delivery's reason only with every right, since a receiver's error can quote what it was sent.
func (k *keys) withholdDetail(d *storedDetail, has Rights) error {
	shownIDs := map[string]string{}
	for i := range d.events {
		e := &d.events[i]
		id := storable(e.ID)
		if err := k.withholdStored(e, has); err != nil {
			return err
		}
		shownIDs[id] = storable(e.ID)
	}
	for i := range d.deliveries {
		delivery := &d.deliveries[i]
		delivery.EventID = shownIDs[delivery.EventID]
		if delivery.Reason != "" {
			delivery.Reason, delivery.Withheld = "", allRights&^has
		}
	}
	return k.withholdRun(&d.run, has)
}

func (s *Store) restrictSeries(ctx context.Context, scope Scope, list []Series) error {
	return restrict(ctx, scope, list, placeOfSeries, func(series *Series, has Rights) error {
		series.Status, series.Withheld = s.keys.Load().withholdStatus(series.Status, has)
		return nil
	})
}

// withholdStatus names each field that may be shown, so that a new one is withheld.
func (k *keys) withholdStatus(stored event.Status, has Rights) (shown event.Status, missing Rights) {
	c := clearance{has: has}
	shown = event.Status{
		Cluster: stored.Cluster, SeriesKey: stored.SeriesKey, State: stored.State, Also: stored.Also, Revision: stored.Revision, Since: stored.Since, Trouble: stored.Trouble,
		Running: stored.Running, Queued: stored.Queued, ConsecutiveFailures: stored.ConsecutiveFailures, LastSuccessAt: stored.LastSuccessAt,
		LastRun: stored.LastRun, UsualDurationSeconds: stored.UsualDurationSeconds, Recurring: stored.Recurring, Forgotten: stored.Forgotten, Resolved: c.mark(stored.Resolved),
	}
	if stored.Schedule != "" && c.allows(ListCronJobs|ListSchedule) {
		shown.ScheduleAPIVersion, shown.ScheduleKind = stored.ScheduleAPIVersion, stored.ScheduleKind
		shown.Schedule, shown.TimeZone, shown.NextRunAt = stored.Schedule, stored.TimeZone, stored.NextRunAt
	}
	for _, silence := range stored.Silences {
		shown.Silences = append(shown.Silences, event.Silence{Mark: *c.mark(&silence.Mark)})
	}
	// The alert's own summary is never shown, because nothing says what it quotes.
	var summary string
	if shown.Trouble != nil {
		_, missing = k.withholdEvent(shown.Trouble, has)
		summary = shown.Trouble.Data.Summary
	}
	if a := stored.Alert; a != nil {
		if summary == "" && !c.allows(allRights) {
			summary = fmt.Sprintf("Series %s/%s has the state %s", stored.Namespace, stored.Name, stored.State)
		}
		shown.Alert = &event.Alert{
			ID: a.ID, Cluster: a.Cluster, Namespace: a.Namespace, Series: a.Series, State: a.State, Summary: summary, Since: a.Since,
			Acknowledged: c.mark(a.Acknowledged), Silenced: c.mark(a.Silenced),
		}
	}
	return shown, c.missing | missing
}

// mark shows a person's words only with every right, since a comment can quote anything.
func (c *clearance) mark(m *event.Mark) *event.Mark {
	if m == nil {
		return nil
	}
	shown := &event.Mark{By: m.By, At: m.At, Until: m.Until}
	if *shown != *m && c.allows(allRights) {
		return m
	}
	return shown
}

// withholdCauses counts as one all that the caller may not see, since the groups alone would tell which runs failed alike.
func withholdCauses(causes *[]CauseCount, has Rights) error {
	var hidden CauseCount
	*causes = slices.DeleteFunc(*causes, func(c CauseCount) bool {
		missing := shortCauseNeeds(c.Cause) &^ has
		if missing == 0 {
			return false
		}
		hidden.Count, hidden.Withheld = hidden.Count+c.Count, hidden.Withheld|missing
		if c.LatestAt.After(hidden.LatestAt) {
			hidden.LatestAt = c.LatestAt
		}
		return true
	})
	if hidden.Count > 0 {
		*causes = append(*causes, hidden)
		slices.SortStableFunc(*causes, func(a, b CauseCount) int { return b.Count - a.Count })
	}
	return nil
}
