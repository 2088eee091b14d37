package silences

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// ErrNoMatch is wrapped by the error for a Request that names nothing.
var ErrNoMatch = errors.New("no open alert matches")

// ErrAmbiguous is wrapped by the error for a name that series of several kinds have.
var ErrAmbiguous = errors.New("say which one with --kind")

// Request asks to acknowledge or resolve alerts.
type Request struct {
	Verb event.Verb
	// Target is an alert's ID, or "namespace/series", of which each may be a pattern.
	Target string
	// Kind may be empty, and its case does not matter.
	Kind        string
	By, Comment string
}

// Validate refuses a request that could match nothing, or is too large to keep.
func (r Request) Validate() error {
	if r.Target == "" {
		return errors.New("name an alert by its ID, or as NAMESPACE/SERIES")
	}
	return validateAction(r.action())
}

func (r Request) isID() bool { return !strings.Contains(r.Target, "/") }

// action has yet to be narrowed to what it matches.
func (r Request) action() status.Action {
	action := status.Action{Verb: r.Verb, Namespace: "*", Series: "*", By: r.By, Comment: r.Comment, At: time.Now().UTC().Truncate(time.Millisecond)}
	if !r.isID() {
		action.Namespace, action.Series, _ = strings.Cut(r.Target, "/")
	}
	return action
}

// Matches is what a Request is about, in the order of the keys.
type Matches struct {
	// Alerts are as they were before the request.
	Alerts []event.Alert
	// Promises are those of deleted CronJobs.
	Promises []event.SeriesKey
}

func (m Matches) keys() []event.SeriesKey {
	keys := slices.Clone(m.Promises)
	for _, alert := range m.Alerts {
		keys = append(keys, alert.Key())
	}
	slices.SortFunc(keys, compareKeys)
	return slices.Compact(keys)
}

func (r Request) match(action status.Action, o status.Overview) (m Matches) {
	names := func(key event.SeriesKey) bool {
		return action.Names(key) && (r.Kind == "" || strings.EqualFold(r.Kind, string(key.Kind)))
	}
	for _, alert := range o.Alerts {
		if names(alert.Key()) && (!r.isID() || alert.ID == r.Target) {
			m.Alerts = append(m.Alerts, alert.Alert)
		}
	}
	slices.SortFunc(m.Alerts, func(a, b event.Alert) int { return compareKeys(a.Key(), b.Key()) })
	for _, key := range slices.SortedFunc(maps.Keys(o.Promises), compareKeys) {
		if names(key) && action.Retires(key, o.Promises[key]) && (!r.isID() || len(m.Alerts) > 0 && m.Alerts[0].Key() == key) {
			m.Promises = append(m.Promises, key)
		}
	}
	return m
}

// plan returns the one action that carries out the request.
func (r Request) plan(o status.Overview) (status.Action, Matches, error) {
	action := r.action()
	action.Revision = o.Revision
	matches := r.match(action, o)
	keys := matches.keys()
	switch isPattern := strings.ContainsAny(r.Target, `*?[`); {
	case len(keys) == 0:
		return action, matches, r.noMatch()
	case isPattern && r.Kind != "":
		action.Kind = keys[0].Kind
	case isPattern:
	case len(keys) > 1:
		var kinds []string
		for _, key := range keys {
			kinds = append(kinds, string(key.Kind))
		}
		return action, matches, fmt.Errorf("%s is the name of a series of each of the kinds %s; %w", r.Target, strings.Join(kinds, " and "), ErrAmbiguous)
	default:
		action.Namespace, action.Kind, action.Series = keys[0].Namespace, keys[0].Kind, keys[0].Name
	}
	return action, matches, nil
}

func (r Request) noMatch() error {
	what := fmt.Sprintf("%q", r.Target)
	if r.isID() {
		what = "the ID " + what
	}
	if r.Kind != "" {
		what += " of the kind " + r.Kind
	}
	if r.Verb == event.VerbResolve && !r.isID() {
		what += ", nor does the promise of a deleted CronJob"
	}
	return fmt.Errorf("%w %s; `jobherald alert list` shows each alert's ID and NAMESPACE/SERIES", ErrNoMatch, what)
}
