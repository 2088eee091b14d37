package status

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Marks is all that people have said about alerts. It never changes once it has been handed out.
type Marks struct {
	Silences []config.Silence
	Actions  []Action
}

// Action is an acknowledgement or a resolve. It is a value of the ConfigMap of silences, so every later release must read it.
type Action struct {
	Verb event.Verb `json:"action"`
	// Namespace and Series are names or patterns. An empty Kind covers all kinds.
	Namespace string           `json:"namespace"`
	Series    string           `json:"series"`
	Kind      event.SeriesKind `json:"kind,omitempty"`
	// Revision is that of the saved state which its author saw. It does not bear on trouble that came later, so it can be applied any number of times.
	Revision int64     `json:"revision"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
}

// Names reports whether the action is about this series.
func (a *Action) Names(key event.SeriesKey) bool {
	isOfKind := a.Kind == "" || a.Kind == key.Kind
	return isOfKind && config.Patterns{a.Namespace}.Match(key.Namespace) && config.Patterns{a.Series}.Match(key.Name)
}

// Changes reports whether the action has yet to take effect on the alert.
func (a *Action) Changes(alert *event.AlertDetail) bool {
	if !alert.IsOpen() || alert.Opened > a.Revision || !a.Names(alert.Key()) {
		return false
	}
	if a.Verb == event.VerbResolve {
		return slices.ContainsFunc(alert.Conditions, a.hasSeen)
	}
	return alert.Acknowledged == nil && alert.Changed <= a.Revision
}

// Ends reports whether the action leaves nothing of the alert, as it does unless other trouble has come since.
func (a *Action) Ends(alert *event.AlertDetail) bool {
	isUnseen := func(c event.Condition) bool { return !a.hasSeen(c) }
	return a.Verb == event.VerbResolve && a.Changes(alert) && !slices.ContainsFunc(alert.Conditions, isUnseen)
}

// hasSeen reports whether the action's author can have known of the condition.
func (a *Action) hasSeen(c event.Condition) bool {
	return c.Began != unstamped && c.Began <= a.Revision
}

// Retires reports whether the action ends the promise of a CronJob of this series that was deleted at this time.
func (a *Action) Retires(key event.SeriesKey, deletedAt time.Time) bool {
	return a.Verb == event.VerbResolve && a.Names(key) && deletedAt.UnixMicro() <= a.Revision
}

// Mark is what an alert shows of the action. Its text goes into summaries, which are one line.
func (a *Action) Mark() *event.Mark {
	return &event.Mark{By: event.OneLine(a.By), At: a.At, Comment: event.OneLine(a.Comment)}
}

// Overview is what the commands need to know of a saved state.
type Overview struct {
	// Revision is for an Action.
	Revision int64
	// IsSaved is false until a leader of this release has found all that is wrong.
	IsSaved bool
	// Alerts holds the open ones, in no order.
	Alerts []*event.AlertDetail
	// Series lists all that are known.
	Series []event.SeriesKey
	// Promises holds, by series, when a CronJob was deleted whose promise still stands.
	Promises map[event.SeriesKey]time.Time
	// Mutes holds, by series, the latest jobherald/mute-until of its Jobs and CronJobs, which may have passed.
	Mutes map[event.SeriesKey]time.Time
}
