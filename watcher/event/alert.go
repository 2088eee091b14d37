package event

import (
	"slices"
	"time"
)

// Alert is a series that is in trouble, as `jobherald alert list` and the API show it.
type Alert struct {
	// ID is the same for as long as the alert is open. The next alert of the series has another.
	ID        string      `json:"id"`
	Cluster   string      `json:"cluster"`
	Namespace string      `json:"namespace"`
	Series    AlertSeries `json:"series"`
	// State and Summary are those of its worst condition.
	State   State     `json:"state"`
	Summary string    `json:"summary"`
	Since   time.Time `json:"since"`
	// Acknowledged lasts until another kind or cause of trouble comes.
	Acknowledged *Mark `json:"acknowledged,omitempty"`
	// Silenced is set while every condition is silenced.
	Silenced *Mark `json:"silenced,omitempty"`
}

// AlertSeries names an alert's series within its namespace.
type AlertSeries struct {
	Kind SeriesKind `json:"kind"`
	Name string     `json:"name"`
}

// Key is that of the alert's series.
func (a *Alert) Key() SeriesKey { return SeriesKey{a.Namespace, a.Series.Kind, a.Series.Name} }

// Mark says who has acknowledged or silenced an alert.
type Mark struct {
	// By is a user's name, or else "jobherald/mute-until" or "config".
	By      string    `json:"by"`
	At      time.Time `json:"at,omitzero"`
	Comment string    `json:"comment,omitempty"`
	// Until is the end of a silence.
	Until time.Time `json:"until,omitzero"`
}

// Equal takes nil for no mark.
func (m *Mark) Equal(other *Mark) bool {
	if m == nil || other == nil {
		return m == other
	}
	return m.By == other.By && m.Comment == other.Comment && m.At.Equal(other.At) && m.Until.Equal(other.Until)
}

// The authors of the silences that no command has added.
const (
	ByAnnotation = "jobherald/mute-until"
	ByConfig     = "config"
)

// AlertDetail is an alert with all that the sinks for people decide by. It never changes once it has been handed out.
// It is part of the saved state's format.
type AlertDetail struct {
	Alert
	// Conditions has at most one for each type of event, the worst first. It is empty once the alert has ended.
	Conditions []Condition `json:"conditions,omitempty"`
	// Flapping is set while the runs fail and succeed by turns, and at the end of that.
	Flapping *Flapping `json:"flapping,omitempty"`
	// Opened is the revision at which the alert opened, Changed that at which it last got another kind or cause of trouble, and Revision its own.
	Opened   int64 `json:"opened,omitempty"`
	Changed  int64 `json:"changed,omitempty"`
	Revision int64 `json:"revision,omitempty"`
	// End is the event that says why conditions have ended with this revision, if any have.
	End *Notice `json:"-"`
}

// IsOpen takes nil for no alert.
func (a *AlertDetail) IsOpen() bool { return a != nil && len(a.Conditions) > 0 }

// Condition returns nil if the alert, which may be nil, has none of this type.
func (a *AlertDetail) Condition(eventType Type) *Condition {
	if a == nil {
		return nil
	}
	if i := slices.IndexFunc(a.Conditions, func(c Condition) bool { return c.Event.Type == eventType }); i >= 0 {
		return &a.Conditions[i]
	}
	return nil
}

// Condition is one thing that is wrong with a series.
type Condition struct {
	// Event is the latest of its type, without its log tail.
	Event *Event    `json:"event"`
	Hints Hints     `json:"hints,omitzero"`
	Since time.Time `json:"since"`
	// Began is the revision at which it began or spread to another CronJob, and Revision that at which Event came.
	Began    int64 `json:"began"`
	Revision int64 `json:"revision"`
	Silenced *Mark `json:"silenced,omitempty"`
	// LeftAt is when a run last ended with it. It then lasts until a later success, or else until ExpiresAt.
	LeftAt    time.Time `json:"leftAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// IsCured means that it is over, and stays only until its series has stopped flapping.
	IsCured bool `json:"cured,omitempty"`
	// IsRestated means that it was there before the alert could show it, as when its CronJob has come into scope or been created again.
	IsRestated bool `json:"restated,omitempty"`
	// IsGone means that the Job of Event has been deleted.
	IsGone bool `json:"gone,omitempty"`
}

// Flapping counts the runs of a series since it was last steady.
type Flapping struct {
	Failures int `json:"failures"`
	Runs     int `json:"runs"`
	// Persists means that there have been so many streaks of failures that a sink is told even if each was short of its afterFailures.
	Persists bool `json:"persists,omitempty"`
}

// The events about an alert itself. Only the sinks for people get them.
const (
	// AlertEnded is for an end that no other event explains. Its reason is one of the following.
	AlertEnded Type = typePrefix + "alert.ended"
	// AlertAcknowledged says who is looking into the alert.
	AlertAcknowledged Type = typePrefix + "alert.acknowledged"
	// AlertStorm stands for all the alerts of a namespace that a pager could not keep up with.
	AlertStorm Type = typePrefix + "alert.storm"
	// AlertReport goes with a scheduled report.
	AlertReport Type = typePrefix + "alert.report"
)

// The reasons of AlertEnded.
const (
	// EndedResolved means that a person has resolved the alert.
	EndedResolved = "Resolved"
	// EndedIgnored means that the Job or CronJob has been given jobherald/ignore.
	EndedIgnored = "Ignored"
	// EndedOutOfScope means that the config no longer covers the Job or CronJob.
	EndedOutOfScope = "OutOfScope"
	// EndedSeriesChanged means that the Job or CronJob now belongs to another series.
	EndedSeriesChanged = "SeriesChanged"
	// EndedDeleted means that what was in trouble has been deleted.
	EndedDeleted = "Deleted"
	// EndedNamespaceDeleted means that its namespace has been.
	EndedNamespaceDeleted = "NamespaceDeleted"
	// EndedOver means that the trouble is not there any more, and no event has said why.
	EndedOver = "Over"
	// EndedExpired means that no run has followed for long, and EndedEvicted that there were too many alerts. Neither is a recovery.
	EndedExpired = "Expired"
	EndedEvicted = "Evicted"
)

// IsExpiry reports whether the event ends an alert whose trouble may well go on.
func (e *Event) IsExpiry() bool {
	return e.Type == AlertEnded && (e.Data.Reason == EndedExpired || e.Data.Reason == EndedEvicted)
}

// IsTrouble reports whether the event is one that a condition can have. It leaves out what is harmless, such as a failure that makes a JobSet restart.
func (e *Event) IsTrouble() bool {
	switch e.Type {
	case JobFailed, JobLost, JobStuck, JobOverdue, JobRetrying, CronJobMissed, CronJobStale:
		return e.Data.Severity != SeverityInfo
	case JobAborted: // it is an error only in the condition of a series whose runs keep being deleted
		return e.Data.Severity == SeverityError
	}
	return e.IsSuspect()
}

// IsSuspect reports whether the event is a success that may not have done its work: it was too quick, or was cut short.
func (e *Event) IsSuspect() bool { return e.Type == JobSucceeded && e.Data.Severity == SeverityWarning }

// AboutAlert makes an event about the alert of a series. It names the same Job or CronJob as trouble, which may be nil.
func AboutAlert(id string, eventType Type, at time.Time, cluster string, key SeriesKey, trouble *Event, summary string) Event {
	data := Data{Cluster: cluster, Summary: summary, Series: &Series{Namespace: key.Namespace, Kind: key.Kind, Name: key.Name}}
	if trouble != nil {
		data.Job, data.CronJob, data.Runbook = trouble.Data.Job, trouble.Data.CronJob, trouble.Data.Runbook
		data.Series.ConsecutiveFailures, data.Series.LastSuccessAt = trouble.Data.Series.ConsecutiveFailures, trouble.Data.Series.LastSuccessAt
	}
	e := New(id, eventType, at, data)
	e.Subject = key.Namespace + "/" + key.Name
	return e
}

// IsLone reports whether the event is about work that has not shown that it recurs, so that its run may well be the last.
func (e *Event) IsLone() bool {
	series := e.Data.Series
	hasRecurred := !series.LastSuccessAt.IsZero() || series.ConsecutiveFailures > 1
	return e.IsOneOff() && (series.Kind == SeriesJob || !hasRecurred)
}

// IsOneOff reports whether the event is about work that no schedule and no annotation says will run again.
func (e *Event) IsOneOff() bool {
	kind := e.Data.Series.Kind
	return e.Data.CronJob == nil && kind != SeriesNamed && kind != SeriesScaledJob
}
