// Package saved is the format of the sinks' part of the saved state. It opens every earlier format, each by a file of its own,
// so that no other code knows of them. A page does not name its format, so each migration goes by what it finds.
package saved

import (
	"cmp"
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/records"
	"github.com/jobherald/jobherald/sinks/internal/report"
	"github.com/jobherald/jobherald/watcher/event"
)

// Sink is all that is saved for one sink.
type Sink struct {
	Queue   queue.Saved
	Notes   []*extension.Notes
	Log     []*notify.Page
	Records []*records.Page
	Report  report.Saved
	// Migrated holds the events of the alerts that an earlier format kept for the sink.
	Migrated []event.Notice

	oldAlerts oldAlerts
}

// page has one of its pointers set. Every later release must read what it writes.
type page struct {
	Sink        string           `json:"sink"`
	Status      *queue.Status    `json:"standing,omitempty"`
	Events      *queue.Page      `json:"events,omitempty"`
	Notes       *extension.Notes `json:"notes,omitempty"`
	Log         *notify.Page     `json:"log,omitempty"`
	Records     *records.Page    `json:"records,omitempty"`
	ReportSince *time.Time       `json:"reportSince,omitempty"`
	Tallies     *report.Page     `json:"tallies,omitempty"`
	// OldAlerts is only read.
	OldAlerts *oldAlerts `json:"alerts,omitempty"`
}

func (p page) MarshalBinary() ([]byte, error) { return json.Marshal(p) }

// Pages returns none for a sink without a status. Two pages are equal, by ==, if they are made from the same pointer.
func (s Sink) Pages(name string) (pages []encoding.BinaryMarshaler) {
	if s.Queue.Status == nil {
		return nil
	}
	pages = append(pages, page{Sink: name, Status: s.Queue.Status})
	for _, events := range s.Queue.Pages {
		pages = append(pages, page{Sink: name, Events: events})
	}
	for _, notes := range s.Notes {
		pages = append(pages, page{Sink: name, Notes: notes})
	}
	for _, told := range s.Log {
		pages = append(pages, page{Sink: name, Log: told})
	}
	for _, waiting := range s.Records {
		pages = append(pages, page{Sink: name, Records: waiting})
	}
	if s.Report.Since != nil {
		pages = append(pages, page{Sink: name, ReportSince: s.Report.Since})
	}
	for _, tallies := range s.Report.Pages {
		pages = append(pages, page{Sink: name, Tallies: tallies})
	}
	return pages
}

// Load reads pages of any format, and returns the sinks by name. It holds the JSON of one page at a time.
// forPeople names the sinks of the config that are for people.
func Load(pages []encoding.BinaryMarshaler, forPeople []string) (map[string]Sink, error) {
	l := loader{
		sinks: map[string]Sink{}, bodies: map[[sha256.Size]byte]*queue.Body{}, alerts: map[alert.Notification]*alert.Notification{}, entries: map[string]*sharedEntries{},
	}
	for i, p := range pages {
		if err := l.load(p); err != nil {
			return nil, fmt.Errorf("backlog page %d: %w", i+1, err)
		}
	}
	for name, sink := range l.sinks {
		sink.moveAlertsOutOfNotes()
		if err := sink.moveAlertsToLog(); err != nil {
			return nil, fmt.Errorf("the sink %q: %w", name, err)
		}
		if slices.Contains(forPeople, name) {
			sink.routeUndecidedEventsAgain()
			sink.migrateUnrouted()
		} else if valueOf(sink.Queue.Status).Removed { // it has not heard what has ended since it left the config
			sink.Migrated = nil
		}
		l.sinks[name] = sink
	}
	return l.sinks, nil
}

// Migrated joins those of all sinks, each event once, and the earliest first.
func Migrated(sinks map[string]Sink) (all []event.Notice) {
	isListed := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		for _, notice := range sinks[name].Migrated {
			if !isListed[notice.ID] {
				isListed[notice.ID], all = true, append(all, notice)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b event.Notice) int { return a.Time.Compare(b.Time) })
	return all
}

type loader struct {
	sinks   map[string]Sink
	encoder queue.Encoder
	// bodies, by the digest of their JSON, lets sinks share an event, though each has saved it.
	bodies map[[sha256.Size]byte]*queue.Body
	// alerts does the same for notifications, so a migration must replace one and not change it.
	alerts map[alert.Notification]*alert.Notification
	// entries does the same for the logs, by the name of the series.
	entries map[string]*sharedEntries
}

type sharedEntries struct {
	name string
	notify.SharedEntries
}

func (l *loader) shareEntries(saved notify.Page) *notify.Page {
	page := make(notify.Page, len(saved))
	for name, entry := range saved {
		if entry == nil {
			continue
		}
		if l.entries[name] == nil {
			l.entries[name] = &sharedEntries{name: name}
		}
		known := l.entries[name]
		page[known.name] = known.Of(entry)
	}
	return &page
}

func (l *loader) load(encoded encoding.BinaryMarshaler) error {
	data, err := encoded.MarshalBinary()
	if err != nil {
		return err
	}
	var p page
	if err := json.Unmarshal(data, &p); err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
	}
	for i := range valueOf(p.Events) {
		saved := &(*p.Events)[i]
		if saved.Body, err = l.share(saved.Body); err != nil {
			return err
		}
		if n := saved.Alert; n != nil {
			saved.Alert = cmp.Or(l.alerts[*n], n)
			l.alerts[*n] = saved.Alert
		}
	}
	if p.Log != nil {
		p.Log = l.shareEntries(*p.Log)
	}
	sink := l.sinks[p.Sink]
	sink.Queue = queue.Saved{Status: cmp.Or(p.Status, sink.Queue.Status), Pages: appendSet(sink.Queue.Pages, p.Events)}
	sink.Notes, sink.Log, sink.Records = appendSet(sink.Notes, p.Notes), appendSet(sink.Log, p.Log), appendSet(sink.Records, p.Records)
	sink.Report = report.Saved{Since: cmp.Or(p.ReportSince, sink.Report.Since), Pages: appendSet(sink.Report.Pages, p.Tallies)}
	sink.addOldAlerts(valueOf(p.OldAlerts))
	l.sinks[p.Sink] = sink
	return nil
}

// share turns the text that a page had into a body that a queue can use.
func (l *loader) share(saved *queue.Body) (*queue.Body, error) {
	if saved == nil {
		return nil, errors.New("an event is missing")
	}
	text, _ := saved.MarshalJSON() // it is not compressed yet
	digest := sha256.Sum256(text)
	if known := l.bodies[digest]; known != nil {
		return known, nil
	}
	var e event.Event
	err := json.Unmarshal(text, &e)
	if err == nil && completeEvent(&e) {
		text, err = json.Marshal(e)
	}
	if err != nil {
		return nil, err
	}
	if e.ID == "" {
		return nil, errors.New("an event has no ID")
	}
	l.bodies[digest] = l.encoder.Compress(&e, text)
	return l.bodies[digest], nil
}

func (p page) check() error {
	if p.Sink == "" {
		return errors.New("it names no sink")
	}
	if slices.ContainsFunc(p.times(), cannotBeSaved) {
		return errors.New("a time is out of range")
	}
	return nil
}

func (p page) times() []time.Time {
	s := valueOf(p.Status)
	times := []time.Time{s.LastSuccessAt, s.LastFailureAt, s.PausedUntil, s.GraceEndsAt, valueOf(p.ReportSince)}
	for _, e := range valueOf(p.Events) {
		notification := valueOf(e.Alert)
		times = append(times, e.QueuedAt, e.DeadAt, valueOf(e.Hints).MuteUntil, notification.At, notification.Since)
	}
	for _, note := range valueOf(p.Notes) {
		times = append(times, note.Until)
	}
	for _, r := range valueOf(p.Records) {
		times = append(times, r.At)
	}
	return times
}

// cannotBeSaved is true of a time that encoding/json reads but does not write. It would fail every later save.
func cannotBeSaved(t time.Time) bool {
	_, offset := t.Zone()
	isYearOutOfRange := t.UTC().Year() < 0 || t.UTC().Year() > 9999
	return isYearOutOfRange || max(offset, -offset) >= 24*60*60
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func appendSet[T any](pages []*T, page *T) []*T {
	if page == nil {
		return pages
	}
	return append(pages, page)
}
