// Package api serves the history under /api/v1. It changes nothing but jobherald's own alerts.
//
// Of this module it may import only actions, auth, store, config and event.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	root = "/api/v1"
	// readTimeout bounds each look at the database, with the reviews that go before it.
	readTimeout = 15 * time.Second
	// retryEvery is how often an open wait or stream tries a database that has stopped answering.
	retryEvery = time.Second
)

// Options are all required, but for Prefix.
type Options struct {
	Store   store.Reader
	Gate    *auth.Gate
	Actions *actions.Service
	// Prefix is the path of api.externalURL. Requests come without it.
	Prefix string
	Log    *slog.Logger
}

type server struct {
	Options
	routes      *http.ServeMux
	queuedReads singleflight.Group
	logFault    rate.Sometimes
}

// New returns the handler for all paths under /api/.
func New(opts Options) http.Handler {
	s := &server{
		Options: opts, routes: http.NewServeMux(),
		logFault: rate.Sometimes{Interval: 10 * time.Second},
	}
	api := humago.New(s.routes, huma.Config{
		OpenAPI: newDocument(opts.Prefix), Formats: huma.DefaultFormats, DefaultFormat: "application/json",
	})
	api.UseMiddleware(checkParameters)
	s.addRuns(api)
	s.addSeries(api)
	s.addActions(api)
	s.addEvents(api)
	addDocument(api)
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		Refuse(w, http.StatusNotFound, "there is no such route; "+opts.Prefix+root+"/openapi.json lists them")
	})
	return s
}

type callerKey struct{}

func callerOf(ctx context.Context) *auth.Caller { return ctx.Value(callerKey{}).(*auth.Caller) }

// ServeHTTP authenticates ahead of the routes, so that none can be left open by mistake.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	caller, err := s.Gate.Authenticate(r.Context(), auth.BearerToken(r.Header.Get("Authorization")))
	switch isAction := strings.HasPrefix(r.URL.Path, root+"/alerts/"); {
	case err != nil:
		write(w, s.problemOf(r.Context(), err))
	case isAction && r.Method != http.MethodPost:
		w.Header().Set("Allow", "POST")
		Refuse(w, http.StatusMethodNotAllowed, "an action on an alert takes POST; to read alerts, GET "+s.Prefix+root+"/alerts")
	case !isAction && r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		Refuse(w, http.StatusMethodNotAllowed, "this route only reads; use GET")
	default:
		s.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	}
}

// answer is the output of an operation.
type answer[T any] struct{ Body T }

// get adds an operation that answers with JSON.
func get[I, O any](s *server, api huma.API, op huma.Operation, handle func(context.Context, *I) (O, error)) {
	huma.Register(api, operation(op), func(ctx context.Context, input *I) (*answer[O], error) {
		body, err := handle(ctx, input)
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return &answer[O]{body}, nil
	})
}

func operation(op huma.Operation) huma.Operation {
	// huma would refuse with 422, and without saying what to write instead. The inputs check themselves.
	op.Method, op.Path, op.SkipValidateParams = cmp.Or(op.Method, http.MethodGet), root+op.Path, true
	op.Responses = withRefusals(op.Responses)
	return op
}

// inTurn bounds the time of read, with that of waiting for one of the caller's turns.
func inTurn[T any](ctx context.Context, lane auth.Lane, read func(context.Context) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	done, err := callerOf(ctx).Turn(ctx, lane)
	if err != nil {
		return none, err
	}
	defer done()
	found, err := read(ctx)
	if err != nil {
		return none, cmp.Or(context.Cause(ctx), err)
	}
	return found, nil
}

// scoped runs a query under the caller's scope. namespace is empty unless the query is about one.
func scoped[T any](ctx context.Context, namespace string, query func(context.Context, store.Scope) (T, error)) (T, error) {
	return inTurn(ctx, auth.Requests, func(ctx context.Context) (none T, err error) {
		scope, err := callerOf(ctx).Scope(ctx, namespace)
		if err != nil {
			return none, err
		}
		return query(ctx, scope)
	})
}

// aside is inTurn for a request that stays open. A query needs a deep stack, which each idle request would keep, so it gets a goroutine of its own.
func aside[T any](ctx context.Context, lane auth.Lane, read func(context.Context) (T, error)) (T, error) {
	return inTurn(ctx, lane, func(ctx context.Context) (found T, err error) {
		var reading sync.WaitGroup
		reading.Go(func() { found, err = read(ctx) })
		reading.Wait()
		return found, err
	})
}
