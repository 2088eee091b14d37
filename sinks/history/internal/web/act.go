package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// buttons are what can be done about an alert: in a form, or else with commands.
type buttons struct {
	ID, Name string
	// The addresses are empty for what has been done. Next is the screen to go back to.
	Acknowledge, Silence, Resolve, Next string
	Lengths                             []fact
	MaxComment                          int
	// WhyNot is set in place of the addresses.
	WhyNot   string
	Commands []command
}

var silenceLengths = []fact{{Name: "1 hour", Value: "1h"}, {Name: "4 hours", Value: "4h"}, {Name: "12 hours", Value: "12h"}, {Name: "1 day", Value: "1d"}, {Name: "1 week", Value: "7d"}}

// buttonsFor returns nil if there is nothing to offer.
func (v *visit) buttonsFor(ctx context.Context, series store.Series) (*buttons, error) {
	alert := series.Alert
	if alert == nil {
		return nil, nil
	}
	mayWrite, err := v.caller.MayWrite(ctx, store.Namespace{Cluster: series.Cluster, Name: series.Namespace})
	b := &buttons{ID: idOf(series.Cluster, alert.ID), Name: shortName(series), Next: v.request.URL.RequestURI(), Lengths: silenceLengths, MaxComment: actions.MaxComment}
	switch cluster := message.Line(series.Cluster, maxName); {
	case !v.Actions.Reaches(series):
		b.WhyNot = "This page does not reach the jobherald that has this alert. Run one of these with kubectl pointing at cluster " + cluster + "."
	case !mayWrite:
		b.WhyNot = sentence(actions.NoRight) + " Or run one of these with kubectl pointing at cluster " + cluster + "."
	}
	offer := func(verb event.Verb, purpose string, isDone bool) (address string) {
		switch text := v.Actions.Command(series, actions.Request{Verb: verb}); {
		case isDone:
		case b.WhyNot == "":
			return v.link("/alerts/"+url.PathEscape(alert.ID)+"/"+string(verb), nil)
		case text != "":
			b.Commands = append(b.Commands, command{purpose, text})
		}
		return ""
	}
	b.Acknowledge = offer(event.VerbAcknowledge, "Acknowledge", alert.Acknowledged != nil)
	b.Silence = offer(event.VerbSilence, "Silence for two hours", alert.Silenced != nil)
	b.Resolve = offer(event.VerbResolve, "Resolve", false)
	if b.WhyNot != "" && len(b.Commands) == 0 {
		return nil, err
	}
	return b, err
}

func shortName(series store.Series) string {
	return message.Line(series.Namespace, maxName) + "/" + message.Line(series.Name, maxName)
}

// sentence takes a text that begins with a letter of ASCII.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

// act answers a form with a screen that says what has come of it. The script shows its words, and stays where it is.
func (s *site) act(verb event.Verb) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		v := s.newVisit(r)
		status, outcome := v.carryOut(verb)
		outcome.Link = &anchor{Text: "Go back", URL: s.Prefix + localPath(r.PostForm.Get("next"))}
		shown := emptyScreen(status, outcome)
		shown.isStill = true
		v.render(w, shown)
	}
}

func (v *visit) carryOut(verb event.Verb) (status int, outcome emptyState) {
	refuse := func(status int, why string) (int, emptyState) {
		return status, emptyState{look: lookFailed, Title: "That has not worked", Advice: why}
	}
	r := v.request
	if r.ParseForm() != nil {
		return refuse(http.StatusBadRequest, "The form is too long, or cannot be read. Shorten the comment.")
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	var result actions.Result
	var err error
	if v.caller, _, err = v.authenticate(ctx, r); err == nil {
		result, err = v.Actions.Do(r.Context(), v.caller, actions.Request{Verb: verb, AlertID: r.PathValue("id"), Comment: r.PostForm.Get("comment"), For: r.PostForm.Get("for")})
	}
	switch refusal, isRefusal := errors.AsType[*actions.Refusal](err); {
	case isRefusal:
		return refuse(refusal.Status, message.Line(sentence(refusal.Error()), 2*maxSentence))
	case errors.Is(err, auth.ErrUnauthenticated):
		return refuse(http.StatusUnauthorized, "You are no longer signed in. Reload the page, and sign in again.")
	case errors.Is(err, auth.ErrBusy):
		return refuse(http.StatusTooManyRequests, "Other requests with the same token are keeping the history busy. Try again.")
	case err != nil:
		v.Log.Warn("an action on an alert cannot be checked", "err", err)
		return refuse(http.StatusServiceUnavailable, "The database, or the cluster that checks tokens, does not answer. The log of jobherald says why.")
	case !result.IsInForce:
		return http.StatusAccepted, emptyState{
			look: lookOverdue, Title: "Saved, but not in force yet",
			Advice: "It takes effect once the leader has it, unless the trouble has changed meanwhile: then look at the alert again. If nothing changes, check the daemon with jobherald status.",
		}
	}
	outcome = emptyState{look: lookSucceeded, Title: "The alert of " + shortName(result.Series) + " is " + pastTenses[verb]}
	if verb != event.VerbResolve {
		outcome.Advice = strings.Join(v.marksOf(result.Series), " · ")
	}
	if result.WasAcknowledged {
		outcome.Title = "The alert of " + shortName(result.Series) + " was already acknowledged, so nothing has changed"
	}
	return http.StatusOK, outcome
}

var pastTenses = map[event.Verb]string{event.VerbAcknowledge: "acknowledged", event.VerbSilence: "silenced", event.VerbResolve: "resolved"}
