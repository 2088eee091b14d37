package config

import (
	"cmp"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/event"
)

// Silence keeps the sinks for people quiet about some Jobs. One in the file recurs: it lasts For from each time in Schedule.
// One from `jobherald silence add` has no schedule, and lasts until EndsAt.
type Silence struct {
	Match    SilenceMatch  `yaml:"match,omitempty"`
	Schedule string        `yaml:"schedule"`
	For      time.Duration `yaml:"for"`
	TimeZone string        `yaml:"timeZone,omitempty"`
	EndsAt   time.Time     `yaml:"-"`
	// The rest are of one that was added. Target is its "namespace/series".
	ID        string    `yaml:"-"`
	Target    string    `yaml:"-"`
	By        string    `yaml:"-"`
	CreatedAt time.Time `yaml:"-"`
	Comment   string    `yaml:"-"`

	starts schedule.Schedule
}

// SilenceMatch says which Jobs a silence is for. All that is given must hold.
type SilenceMatch struct {
	Namespaces Patterns `yaml:"namespaces,omitempty"`
	Series     Patterns `yaml:"series,omitempty"`
	Selector   string   `yaml:"selector,omitempty"`
	Expr       Expr     `yaml:"expr,omitempty"`
	// Kind is that of the series, in a silence that was added for one alert.
	Kind event.SeriesKind `yaml:"-"`
}

// Until returns when the silence is over, or the zero time if it does not hold for e at now.
// What cannot be decided, as when its expression fails, is not silenced.
func (s *Silence) Until(e *event.Event, now time.Time) time.Time {
	if end := s.End(now); !end.IsZero() && s.Match.holds(e) {
		return end
	}
	return time.Time{}
}

// End returns when the silence is over, or the zero time if it is not in force at now.
func (s *Silence) End(now time.Time) time.Time {
	end := s.EndsAt
	// Of windows that overlap, this is the first. The next is found when it ends.
	if start := s.starts.Next(time.Time{}, now.Add(-s.For)); !start.IsZero() && !start.After(now) {
		end = start.Add(s.For).UTC()
	}
	if !now.Before(end) {
		return time.Time{}
	}
	return end
}

// Mark is what an alert shows of the silence.
func (s *Silence) Mark(until time.Time) event.Mark {
	if s.Schedule != "" {
		return event.Mark{By: event.ByConfig, Until: until}
	}
	return event.Mark{By: s.By, At: s.CreatedAt, Comment: s.Comment, Until: until}
}

// SilenceOf returns the silence that covers the event for longest, or nil. The annotation jobherald/mute-until is one of them.
func SilenceOf(silences []Silence, e *event.Event, hints event.Hints, now time.Time) (longest *event.Mark) {
	end := now
	if hints.MuteUntil.After(end) {
		longest, end = &event.Mark{By: event.ByAnnotation, Until: hints.MuteUntil}, hints.MuteUntil
	}
	for i := range silences {
		silence := &silences[i]
		if until := silence.Until(e, now); until.After(end) {
			longest, end = new(silence.Mark(until)), until
		}
	}
	return longest
}

// NextStart returns when the next window begins, or the zero time for a silence that does not recur.
func (s *Silence) NextStart(now time.Time) time.Time { return s.starts.Next(time.Time{}, now) }

// Names reports whether the silence can hold for runs of this series.
func (m *SilenceMatch) Names(key event.SeriesKey) bool {
	coversNamespace := len(m.Namespaces) == 0 || m.Namespaces.Match(key.Namespace)
	coversSeries := len(m.Series) == 0 || m.Series.Match(key.Name)
	return coversNamespace && coversSeries && (m.Kind == "" || m.Kind == key.Kind)
}

// GoesByName reports whether it holds for every run of a series that it names.
func (m *SilenceMatch) GoesByName() bool { return m.Selector == "" && m.Expr.IsZero() }

func (m *SilenceMatch) holds(e *event.Event) bool {
	key := e.Data.SeriesKey()
	if key.Namespace = e.Data.Namespace(); !m.Names(key) {
		return false
	}
	selector, err := labels.Parse(m.Selector)
	if err != nil || !selector.Matches(labels.Set(e.Data.Labels())) {
		return false
	}
	holds, _ := m.Expr.Holds(e)
	return holds
}

func loadSilences(top *section) (silences []Silence) {
	for _, node := range top.items("silences", `must be a list; start each silence with "- schedule:"`) {
		entry := top.doc.section(node, "silences[]", "silences")
		var silence Silence
		entry.decode(&silence)
		silence.validate(entry)
		silences = append(silences, silence)
	}
	return silences
}

// A series may have any name that its annotation gives it.
var seriesPattern = regexp.MustCompile(`^[^/\s]+$`)

func (s *Silence) validate(entry *section) {
	match := entry.child("match")
	s.Match.Namespaces.validate(match, "namespaces", "namespace", "ci-*")
	s.Match.Series.validateBy(seriesPattern, match, "series", "series", "backup-*")
	validateSelector(match, s.Match.Selector)
	if s.For <= 0 {
		entry.errorf("for", "must say how long each window lasts, such as 4h")
	}
	if s.Schedule == "" {
		entry.errorf("schedule", `must say when each window starts, such as "0 2 * * 6"; for one that does not recur, use jobherald silence add`)
	}
	s.starts = parseSchedule(entry, s.Schedule, cmp.Or(s.TimeZone, defaultTimeZone))
}
