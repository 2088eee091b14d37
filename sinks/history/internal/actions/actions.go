// Package actions acknowledges, silences and resolves alerts, for the API and the page alike.
//
// An action is saved where the leader finds it, and comes back to the history as a status. So any replica can take one.
// Of this module it may import only auth, store, config and event.
package actions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// MaxComment is in characters.
const MaxComment = 300

const (
	saveTimeout = 8 * time.Second
	// effectTimeout is how long an answer waits for the history to show the action, which as a rule takes a fraction of a second.
	effectTimeout = 5 * time.Second
	lookEvery     = 50 * time.Millisecond
)

// Service acts on the alerts of one install.
type Service struct {
	Store store.Reader
	// Actor is nil for a server that has no cluster.
	Actor    event.Actor
	Cluster  string
	Instance config.Instance
	Log      *slog.Logger
}

// Request is as the caller has written it.
type Request struct {
	Verb                  event.Verb
	AlertID, Comment, For string
}

// Result is a request that has been saved, or that had nothing left to do.
type Result struct {
	// Series is as the history shows it now, or as it was before its alert ended.
	Series store.Series
	// IsInForce is false if the history has yet to show the action, as when no replica leads.
	IsInForce bool
	// WasAcknowledged is set for an acknowledgement that came second. The first one keeps its author and comment.
	WasAcknowledged bool
}

// Refusal says why nothing was saved.
type Refusal struct {
	// Status is one of HTTP's. Field names the part of the request that is bad, if one is.
	Status      int
	Field, Text string
}

func (r *Refusal) Error() string { return strings.TrimPrefix(r.Field+": "+r.Text, ": ") }

// NoRight says what a caller needs who may not write.
const NoRight = "acting on an alert needs a token with write, or one of the cluster's that may patch Jobs in its namespace"

var errNoAlert = &Refusal{Status: http.StatusNotFound, Text: "this alert has already ended, or is not in a namespace that the token opens"}

// Do returns a [Refusal], or an error of the store or of auth.
func (s *Service) Do(ctx context.Context, caller *auth.Caller, request Request) (Result, error) {
	if caller.Anonymous {
		return Result{}, &Refusal{Status: http.StatusForbidden, Text: NoRight + "; an anonymous caller only reads"}
	}
	action, err := request.parse()
	if err != nil {
		return Result{}, err
	}
	before, err := s.save(ctx, caller, request, &action)
	if err != nil {
		return Result{}, err
	}
	return s.awaitEffect(ctx, caller, before, action), nil
}

func (r Request) parse() (event.Action, error) {
	action := event.Action{Verb: r.Verb, Comment: event.OneLine(r.Comment)}
	bad := func(field, format string, args ...any) (event.Action, error) {
		return action, &Refusal{http.StatusBadRequest, field, fmt.Sprintf(format, args...)}
	}
	if count := utf8.RuneCountInString(action.Comment); count > MaxComment {
		return bad("comment", "it may have %d characters at most, and has %d", MaxComment, count)
	}
	if r.Verb != event.VerbSilence {
		if r.For != "" {
			return bad("for", "only a silence has a length")
		}
		return action, nil
	}
	var err error
	switch action.For, err = config.ParseDuration(r.For); {
	case r.For == "", err == nil && action.For < time.Second:
		return bad("for", "say how long the silence lasts, such as 2h or 1d")
	case err != nil:
		return bad("for", "%.50q %v", r.For, err)
	}
	return action, nil
}

// save completes the action, and returns the series as it was.
func (s *Service) save(ctx context.Context, caller *auth.Caller, request Request, action *event.Action) (series store.Series, err error) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	done, err := caller.Turn(ctx, auth.Requests)
	if err != nil {
		return series, err
	}
	defer done()
	if series, err = s.find(ctx, caller, request.AlertID); err != nil {
		return series, err
	}
	if !s.Reaches(series) {
		return series, &Refusal{Status: http.StatusConflict, Text: s.unreachable(series, request)}
	}
	action.Series, action.Revision, action.By = series.SeriesKey, series.Revision, event.OneLine(caller.Name)
	if action.Verb == event.VerbAcknowledge && series.Alert.Acknowledged != nil {
		return series, nil
	}
	err = s.Actor.Save(ctx, *action)
	if refusal, isRefused := errors.AsType[event.ActionRefusal](err); isRefused {
		return series, &Refusal{Status: http.StatusConflict, Text: string(refusal)}
	} else if err != nil {
		s.Log.Warn("an action on an alert cannot be saved", "action", action.Verb, "alert", request.AlertID, "err", err)
		if apierrors.IsForbidden(err) {
			return series, &Refusal{Status: http.StatusConflict, Text: s.unreachable(series, request)}
		}
		return series, &Refusal{Status: http.StatusServiceUnavailable, Text: "the cluster has not confirmed the action, so try again; the server's log says why"}
	}
	s.Log.Info("an action on an alert is saved", "action", action.Verb, "alert", request.AlertID, "series", action.Series.String(), "by", action.By)
	return series, nil
}

// find says the same of an alert that the caller may not see as of one that does not exist.
func (s *Service) find(ctx context.Context, caller *auth.Caller, alertID string) (store.Series, error) {
	series, err := s.Store.SeriesOfAlert(ctx, caller.Bounds(), alertID, s.Cluster)
	if errors.Is(err, store.ErrNotFound) {
		return series, errNoAlert
	} else if err != nil {
		return series, err
	}
	namespace := store.Namespace{Cluster: series.Cluster, Name: series.Namespace}
	if mayWrite, err := caller.MayWrite(ctx, namespace); mayWrite || err != nil {
		return series, err
	}
	scope, err := caller.Scope(ctx, series.Namespace)
	switch {
	case err != nil:
		return series, err
	case !scope.Covers(namespace):
		return series, errNoAlert
	}
	return series, &Refusal{Status: http.StatusForbidden, Text: NoRight}
}

// awaitEffect passes over errors, since the action is saved whatever the database does.
func (s *Service) awaitEffect(ctx context.Context, caller *auth.Caller, before store.Series, action event.Action) Result {
	ctx, cancel := context.WithTimeout(ctx, effectTimeout)
	defer cancel()
	isDone := hasEffect(action, before, before)
	result := Result{Series: before, IsInForce: isDone, WasAcknowledged: isDone}
	for !result.IsInForce && ctx.Err() == nil {
		clock.Sleep(ctx, lookEvery)
		done, err := caller.Turn(ctx, auth.Waits)
		if err != nil {
			break
		}
		now, err := s.Store.Series(ctx, caller.Bounds(), before.Key())
		done()
		switch hasEnded := now.Alert == nil || now.Alert.ID != before.Alert.ID; {
		case err != nil:
		case hasEnded:
			result.IsInForce = true
		default:
			result = Result{Series: now, IsInForce: hasEffect(action, before, now)}
		}
	}
	return result
}

// hasEffect is about an alert that is still open.
func hasEffect(action event.Action, before, now store.Series) bool {
	switch action.Verb {
	case event.VerbAcknowledge:
		return now.Alert.Acknowledged != nil
	case event.VerbSilence:
		isNew := func(silence event.Silence) bool { return !slices.Contains(before.Silences, silence) }
		return now.Alert.Silenced != nil && slices.ContainsFunc(now.Silences, isNew)
	}
	return false
}
