// Package web is the page that shows the history. It renders on the server, and changes nothing but jobherald's own alerts.
//
// Of this module it may import only config, event, alert, extension, message, actions, auth and store.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// Options are those of one config.
type Options struct {
	Store   store.Reader
	Gate    *auth.Gate
	Actions *actions.Service
	// Prefix is the escaped path of api.externalURL. It goes in front of every link, and requests come without it.
	Prefix string
	Log    *slog.Logger
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// readTimeout is shorter than the script's patience, so that a database that hangs is not taken for a lost connection.
const readTimeout = 8 * time.Second

type site struct {
	Options
	now func() time.Time
}

// New serves every path outside the API. Its caller must refuse the POSTs that a browser sends from another site.
func New(opts Options) http.Handler { return newSite(opts, time.Now) }

func newSite(opts Options, now func() time.Time) http.Handler {
	s := &site{Options: opts, now: now}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.screen((*visit).overview))
	mux.Handle("GET /series/{namespace}/{name}", s.screen((*visit).series))
	mux.Handle("GET /runs/{uid}", s.screen((*visit).run))
	mux.Handle("GET /timeline", s.screen((*visit).timeline))
	mux.Handle("GET /", s.screen((*visit).nowhere))
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.HandleFunc("GET /sign-in", s.askForToken)
	mux.HandleFunc("POST /sign-in", s.signIn)
	mux.HandleFunc("POST /sign-out", s.signOut)
	for _, verb := range []event.Verb{event.VerbAcknowledge, event.VerbSilence, event.VerbResolve} {
		mux.Handle("POST /alerts/{id}/"+string(verb), s.act(verb))
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if len(r.CookiesNamed(clearCookie)) > 0 {
			s.removeCookie(w, clearCookie)
		}
		mux.ServeHTTP(w, r)
	})
}

// visit is one request for a screen.
type visit struct {
	*site
	clock
	request *http.Request
	query   url.Values
	caller  *auth.Caller
	// hasSession is set if the caller has signed in, and so can sign out.
	hasSession bool
	scope      store.Scope
	// clusters are those that the caller may see.
	clusters []store.Cluster
	notices  []store.Notice
	// twins counts the series on this screen by their key without the kind.
	twins map[store.SeriesKey]int
	// withheld are the rights that would show more on this screen.
	withheld store.Rights
}

func (s *site) newVisit(r *http.Request) *visit {
	return &visit{site: s, clock: newClock(s.now(), r), request: r, query: r.URL.Query(), twins: map[store.SeriesKey]int{}}
}

// screen serves what build returns, to a caller who has signed in.
func (s *site) screen(build func(*visit, context.Context) (screen, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		v := s.newVisit(r)
		shown, err := v.show(ctx, build)
		if errors.Is(err, auth.ErrUnauthenticated) {
			http.Redirect(w, r, s.link("/sign-in", url.Values{"next": {r.URL.RequestURI()}}), http.StatusSeeOther)
			return
		}
		if err != nil {
			shown = v.failure(err)
		}
		v.render(w, shown)
	}
}

// show finds out what the caller may see, checks what it asks for, and builds the screen in one of its turns.
func (v *visit) show(ctx context.Context, build func(*visit, context.Context) (screen, error)) (none screen, err error) {
	v.caller, v.hasSession, err = v.authenticate(ctx, v.request)
	if err != nil {
		return none, err
	}
	if err := v.checkAddress(); err != nil {
		return none, err
	}
	done, err := v.caller.Turn(ctx, auth.Requests)
	if err != nil {
		return none, err
	}
	defer done()
	v.scope, err = v.caller.Scope(ctx, v.request.PathValue("namespace"))
	if err != nil {
		return none, err
	}
	v.clusters, err = v.Store.Clusters(ctx, v.scope)
	if err != nil {
		return none, err
	}
	v.notices, err = v.Store.Notices(ctx, v.scope, v.clock.now, time.Time{})
	if err != nil {
		return none, err
	}
	return build(v, ctx)
}

func (v *visit) failure(err error) screen {
	if errors.Is(err, store.ErrBadCursor) {
		err = badAddress("Its cursor is not one that this list gave.")
	}
	bad, isBad := errors.AsType[badAddress](err)
	if isBad {
		return emptyScreen(http.StatusBadRequest, emptyState{
			look: lookUnknown, Title: "This address is not valid", Advice: string(bad), Link: &anchor{Text: "Go to the overview", URL: v.link("/", nil)},
		})
	}
	if errors.Is(err, auth.ErrBusy) {
		return emptyScreen(http.StatusTooManyRequests, emptyState{
			look: lookStuck, Title: "The history cannot be read now", Advice: "Other requests with the same token are keeping it busy. This page keeps trying.",
		})
	}
	if v.request.Context().Err() == nil {
		v.Log.Warn("the page cannot be shown", "err", err)
	}
	return emptyScreen(http.StatusServiceUnavailable, emptyState{
		look: lookStuck, Title: "The history cannot be read now",
		Advice: "The database, or the cluster that checks tokens, does not answer. The log of jobherald says why. This page keeps trying.",
	})
}

func (v *visit) nowhere(context.Context) (screen, error) {
	return emptyScreen(http.StatusNotFound, emptyState{
		look: lookUnknown, Title: "There is no such page", Advice: "Check the address, or search for the series by its name.",
		Link: &anchor{Text: "Go to the overview", URL: v.link("/", nil)},
	}), nil
}
