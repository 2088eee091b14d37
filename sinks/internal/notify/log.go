package notify

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/paged"
	"github.com/jobherald/jobherald/watcher/event"
)

const entriesPerPage = 500

// Page holds entries by the key of their series, or for a storm by its namespace. It and all that it holds are part of the saved state's format.
type Page map[string]*Entry

// Entry is what one sink was last told of one series, and when. It is never changed, but replaced.
type Entry struct {
	// OpenID is the ID of the alert's first notification. It is empty unless the sink has an alert open.
	OpenID string `json:"openID,omitempty"`
	// Opened is that of the alert, or [Unknown].
	Opened int64 `json:"opened,omitempty"`
	// Cluster begins the alert's key, unless Key holds one that format 3 or earlier gave it.
	Cluster  string         `json:"cluster,omitempty"`
	Key      string         `json:"key,omitempty"`
	Severity event.Severity `json:"severity,omitempty"`
	Audience string         `json:"audience,omitempty"`
	Labels   alert.Labels   `json:"labels,omitempty"`
	// At is when the alert was last mentioned, or zero for one that gets no reminders.
	At   Millis `json:"at,omitempty"`
	Told []Told `json:"told,omitempty"`
	// SilencedUntil is kept only for a sink that is told of silences.
	SilencedUntil Millis `json:"silencedUntil,omitempty"`
	Acknowledged  bool   `json:"acknowledged,omitempty"`
	Flapping      bool   `json:"flapping,omitempty"`
	// SharesKey means that another series' entry may have the same Key, as a Job and a CronJob of one name had in format 3.
	SharesKey bool `json:"sharesKey,omitempty"`
	// InStorm means that the sink knows of it only as part of its namespace's storm.
	InStorm bool `json:"inStorm,omitempty"`
}

// Told is one condition as the sink last heard of it.
type Told struct {
	Type event.Type `json:"type"`
	// Began and Revision are the condition's, or [Unknown]. They are zero once it is over, while repeatAfter still holds.
	Began    int64 `json:"began,omitempty"`
	Revision int64 `json:"revision,omitempty"`
	// At is the time of the event, or else of the notification.
	At Millis `json:"at"`
}

// Unknown is the revision in an entry that has been migrated. It becomes whichever the alert has when the sink first sees it.
const Unknown = -1

// Millis is a time in milliseconds since 1970. It is a third of the size of a time.Time, and each sink has some for each alert.
type Millis int64

// MillisOf keeps the zero time zero.
func MillisOf(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis(t.UnixMilli())
}

func (m Millis) time() time.Time { return time.UnixMilli(int64(m)).UTC() }

func (e *Entry) isOpen() bool { return e != nil && e.OpenID != "" }

func (t Told) isOpen() bool { return t.Began != 0 }

// told returns nil if the sink has not heard of a condition of this type.
func (e *Entry) told(eventType event.Type) *Told {
	if i := slices.IndexFunc(e.Told, func(t Told) bool { return t.Type == eventType }); i >= 0 {
		return &e.Told[i]
	}
	return nil
}

// keyOf returns the key under which the sink has the alert of the series of this name.
func (e *Entry) keyOf(name string) string { return cmp.Or(e.Key, e.Cluster+"/"+name) }

// SharedEntries lets the sinks that have been told the same of a series share one entry.
type SharedEntries []*Entry

// maxSharedEntries is more than the different entries that sinks have for one series, as a rule.
const maxSharedEntries = 4

// Of returns an equal entry if it has one, or else a copy that it keeps.
func (s *SharedEntries) Of(entry *Entry) *Entry {
	for _, known := range *s {
		if known.OpenID == entry.OpenID && reflect.DeepEqual(known, entry) {
			return known
		}
	}
	if len(*s) == maxSharedEntries {
		*s = slices.Delete(*s, 0, 1)
	}
	*s = append(*s, new(*entry))
	return (*s)[len(*s)-1]
}

type log = paged.Store[string, *Entry, Page]

func newLog(saved []*Page) *log {
	entries := paged.New(entriesPerPage, func(page iter.Seq2[string, *Entry]) Page { return maps.Collect(page) })
	for _, page := range saved {
		entries.StartPage()
		for _, name := range slices.Sorted(maps.Keys(*page)) {
			if entry := (*page)[name]; entry != nil {
				entries.Put(name, entry, 1)
			}
		}
	}
	return entries
}
