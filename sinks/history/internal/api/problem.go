package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

// problem is a refusal, in the form of RFC 9457.
type problem struct {
	huma.ErrorModel
}

func newProblem(status int, detail string) *problem {
	return &problem{huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail}}
}

// badParameter names the parameter for a person, and in errors[0].location for a program.
func badParameter(name, format string, args ...any) *problem {
	text := fmt.Sprintf(format, args...)
	p := newProblem(http.StatusBadRequest, name+": "+text)
	p.Errors = []*huma.ErrorDetail{{Location: name, Message: text}}
	return p
}

// GetHeaders implements [huma.HeadersError].
func (p *problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {`Bearer realm="jobherald"`}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// problemOf keeps the text of an unexpected error for the log, since it may name a host or a file.
func (s *server) problemOf(ctx context.Context, err error) *problem {
	known, isKnown := errors.AsType[*problem](err)
	refusal, isRefusal := errors.AsType[*actions.Refusal](err)
	switch {
	case isKnown:
		return known
	case isRefusal && refusal.Field != "":
		return badParameter(refusal.Field, "%s", refusal.Text)
	case isRefusal:
		return newProblem(refusal.Status, refusal.Text)
	case errors.Is(err, auth.ErrUnauthenticated):
		return newProblem(http.StatusUnauthorized, `send a valid token, as "Authorization: Bearer TOKEN"`)
	case errors.Is(err, store.ErrNotFound):
		return newProblem(http.StatusNotFound, "the history has no such run or series, or the token does not open its namespace")
	case errors.Is(err, store.ErrBadCursor):
		return badParameter("cursor", "it is not one that this list gave; start again without it")
	case errors.Is(err, auth.ErrTooManyOpen):
		return newProblem(http.StatusTooManyRequests,
			fmt.Sprintf("at most %d waits and streams may be open, and %d for one caller", auth.MaxOpen, auth.MaxOpenPerCaller))
	case errors.Is(err, auth.ErrBusy):
		return newProblem(http.StatusTooManyRequests,
			fmt.Sprintf("this caller's other requests have kept this one waiting for %s; send fewer at once, or narrow their filters", readTimeout))
	case errors.Is(err, auth.ErrClosed):
		return newProblem(http.StatusServiceUnavailable, "the server is shutting down; ask again")
	}
	s.reportFault(ctx, err)
	if errors.Is(err, auth.ErrNoReview) {
		return newProblem(http.StatusServiceUnavailable, "the cluster cannot be asked about the token now; the server's log says why")
	}
	return newProblem(http.StatusServiceUnavailable, "the history's database cannot be read now; the server's log says why")
}

func (s *server) reportFault(ctx context.Context, err error) {
	if ctx.Err() == nil { // a caller that has left is no fault
		s.logFault.Do(func() { s.Log.Warn("the API cannot answer", "err", err) })
	}
}

// Refuse answers with a problem.
func Refuse(w http.ResponseWriter, status int, detail string) { write(w, newProblem(status, detail)) }

func write(w http.ResponseWriter, p *problem) {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the caller has left
}
