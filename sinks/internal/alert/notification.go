// Package alert has the words that package notify shares with the sinks for people: a notification, and a sink's rules.
package alert

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Action is what a notification does to its alert.
type Action string

// The actions.
const (
	// Open is the first notification of an alert.
	Open Action = "open"
	// Update tells of further trouble while the alert is open.
	Update Action = "update"
	// Remind tells again of an alert that is still open.
	Remind Action = "remind"
	// Resolve ends an alert whose trouble is over.
	Resolve Action = "resolve"
	// Expire ends an alert that nothing has followed. A pager keeps its incident for a person to close.
	Expire Action = "expire"
	// Acknowledge tells that a person is looking into an open alert.
	Acknowledge Action = "acknowledge"
	// Suppress tells that a silence or an acknowledgement of an open alert has begun, changed or ended.
	// Only a sink that shows those at its destination gets it.
	Suppress Action = "suppress"
	// Inform passes on an event that the sink lists and that belongs to no alert.
	Inform Action = "inform"
	// Comment adds a detail to an open alert. Only a sink that can say it in a thread, where it disturbs nobody, gets it.
	Comment Action = "comment"
	// Report is a scheduled report, which belongs to no alert.
	Report Action = "report"
)

// Notification is what a sink is asked to tell. It goes with an event: the one behind it,
// or the alert's latest if a timer is behind it. It is part of the saved state's format.
type Notification struct {
	Action Action `json:"action"`
	// ID differs for each notification, and is the same on each retry.
	ID string `json:"id"`
	// At is when it happened or fell due.
	At time.Time `json:"at"`
	// Key is "cluster/namespace/kind/series", or "cluster/namespace" for a storm. One alert at a time is open under it.
	Key string `json:"key,omitempty"`
	// Kind is that of the series. An alert that was opened with format 3 or earlier has it neither here nor in Key.
	Kind event.SeriesKind `json:"kind,omitempty"`
	// OpenID is the ID of the alert's first notification, which tells it from earlier alerts under Key.
	OpenID string `json:"openID,omitempty"`
	// Since is when the trouble began.
	Since time.Time `json:"since,omitzero"`
	// Severity is the worst that the alert has had.
	Severity event.Severity `json:"severity,omitempty"`
	// RoseFrom is the Severity of the sink's previous notification of the alert, if that was lower.
	RoseFrom event.Severity `json:"roseFrom,omitempty"`
	// Was is, at the alert's end, the summary of its trouble.
	Was string `json:"was,omitempty"`
	// Flapping is set while the series' runs fail and succeed by turns, and at the end of that.
	Flapping *event.Flapping `json:"flapping,omitempty"`
	// WasSilenced means that a silence has held this back until now.
	WasSilenced bool `json:"wasSilenced,omitempty"`
	// Found means that the alert was open before the sink could hear of it, as at a first start. Chat and mail get all of those in one digest.
	Found bool `json:"found,omitempty"`
	// Acknowledged and Silenced say who keeps the alert quiet now.
	Acknowledged *event.Mark `json:"acknowledged,omitempty"`
	Silenced     *event.Mark `json:"silenced,omitempty"`
	// Minor marks an update or an end that belongs in the alert's thread, if the sink has one.
	Minor bool `json:"minor,omitempty"`
	// Audience is that of the [Rules] under which the alert was last told.
	Audience string `json:"audience,omitempty"`
	// AlertID is the one that `jobherald alert list` shows. It is empty once the alert has ended.
	AlertID string `json:"alertID,omitempty"`
	// Labels are those that the sink gave the alert when it opened.
	Labels Labels `json:"labels,omitempty"`
	// Report is set with the action of that name.
	Report *Overview `json:"report,omitempty"`
}

// Labels is a JSON object of strings, kept as text so that notifications can be compared and shared.
// It is empty for a sink that gives none, and for an alert that was opened with format 3 or earlier.
type Labels string

// Ends reports whether the alert is over with this action.
func (a Action) Ends() bool { return a == Resolve || a == Expire }

// Raises reports whether the action tells of trouble, and so leaves an alert open at the sink.
func (a Action) Raises() bool { return a == Open || a == Update || a == Remind }
