// Package route is a sink as the config file describes it: which events it gets, where each one goes, and how to
// call it safely. It holds no events.
package route

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Route is a configured sink, and the rule for which events it gets. Once in force it never changes: a reload makes a new one.
type Route struct {
	config.Sink
	Cluster string
	// Daemon is the instance, whose namespace is filled in after the first load.
	Daemon *config.Instance
	// ExternalURL is that of the file's API, if it has one.
	ExternalURL string
	// Memory goes to the sink with each batch or notification.
	Memory   *extension.Memory
	selector labels.Selector
	*Instance
}

// New fills in cfg.Alerts, and cfg.Events if the file lists none: with defaultEvents, those for people, or else every type.
func New(cfg *config.Sink, defaultEvents []event.Type, instance *Instance) *Route {
	instance.completeAlerts(cfg)
	if len(cfg.Events) == 0 {
		cfg.Events = defaultEvents
	}
	if len(cfg.Events) == 0 && cfg.Alerts != nil {
		cfg.Events = alert.DefaultEvents()
	}
	if len(cfg.Events) == 0 {
		cfg.Events = event.Types()
	}
	selector, _ := labels.Parse(cfg.Match.Selector) // config reports a bad one, and the route is not used
	return &Route{Sink: *cfg, selector: selector, Instance: instance}
}

// WarnOfSettings is for what several kinds of sink can get wrong in the same way, while their block is being read.
func (r *Route) WarnOfSettings() {
	for outcome := range (event.RunCounts{}).All {
		if r.Keeper != nil && !slices.Contains(r.Events, outcome.Verdict()) {
			r.Block.Warnf("", "the sink's events lack %s, so whoever waits there for such a run gets no verdict", outcome.Verdict().Short())
		}
	}
	if !r.IsForPeople() {
		return
	}
	teams := r.Teams()
	for i, team := range teams {
		if slices.Concat(teams[:i]...).Include(team) {
			r.Block.Warnf("teams", "the entry for %v is never used, because the first that covers a namespace decides; move it up", team)
		}
	}
}

// Filter returns why the sink's settings leave e out, or "" if they do not.
func (r *Route) Filter(e *event.Event) (whyNot string, err error) {
	if !r.lists(e) {
		return "its events do not list this type", nil
	}
	return r.match(e)
}

// Matches reports whether the sink's match covers e, whatever its events list. An expression that fails lets it pass.
func (r *Route) Matches(e *event.Event) bool {
	whyNot, _ := r.match(e)
	return whyNot == ""
}

// MayMatch reports whether the sink's match can cover some event of the Job that data is about.
func (r *Route) MayMatch(data event.Data) bool {
	return r.CoversNamespace(data.Namespace()) && r.selector.Matches(labels.Set(data.Labels()))
}

func (r *Route) match(e *event.Event) (whyNot string, err error) {
	switch {
	case !r.CoversNamespace(e.Data.Namespace()):
		return "match.namespaces does not cover the namespace", nil
	case !r.selector.Matches(labels.Set(e.Data.Labels())):
		return "match.selector does not fit the labels", nil
	}
	holds, err := r.Match.Expr.Holds(e)
	if err == nil && !holds {
		return "match.expr is false", nil
	}
	return "", err
}

func (r *Route) lists(e *event.Event) bool {
	if r.IsForPeople() {
		return r.Rules(e, event.Hints{}).Lists(e)
	}
	return slices.Contains(r.Events, e.Type)
}

// EventsToKeep are the types that the sink may want, should it leave the config and come back.
// The sink that stands in where the file names none is meant to go, and has none.
func (r *Route) EventsToKeep() []event.Type {
	if r.Settings.IsDefault() {
		return nil
	}
	return slices.DeleteFunc(event.Types(), func(t event.Type) bool {
		mayBearOnAlert := r.IsForPeople() && t != event.JobProgress
		return !slices.Contains(r.Events, t) && !mayBearOnAlert
	})
}

// Address says which destination and lane an event belongs to. Its error is a Skip or a Refusal.
func (r *Route) Address(envelope extension.Envelope) (extension.Address, error) {
	if r.addresser == nil {
		return extension.Address{}, nil
	}
	return r.addresser.Address(envelope)
}

// Preview says what the sink would send if it had been sent nothing before, or else why it would send nothing.
func (r *Route) Preview(envelope extension.Envelope) (extension.Preview, error) {
	_, err := r.Address(envelope)
	if err != nil || r.previewer == nil {
		return extension.Preview{}, err
	}
	return r.previewer.Preview(r.WithURL(envelope))
}

// WithURL lets the sink link to the page, and name the daemon. Neither is queued, so that a backlog follows a reload.
func (r *Route) WithURL(envelope extension.Envelope) extension.Envelope {
	envelope.ExternalURL = r.ExternalURL
	if envelope.Alert.Action.Raises() {
		envelope.InstanceFlags = r.Daemon.Flags()
	}
	return envelope
}
