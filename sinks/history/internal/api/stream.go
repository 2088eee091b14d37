package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	// keepAliveEvery is well below the time after which proxies close an idle connection.
	keepAliveEvery = 15 * time.Second
	// streamBatch is all that is kept in memory for a reader that stalls.
	streamBatch = 50
)

// stream reads events from the database as fast as its reader takes them, so a slow reader needs no queue and slows no other.
type stream struct {
	*server
	filter store.EventFilter
	// filterKey is the same for streams with the same filter.
	filterKey string
	// position is after the last event that was sent or passed over.
	position store.Cursor
}

func (s *server) newStream(filter store.EventFilter, position store.Cursor) *stream {
	plain := filter
	plain.Selector, plain.Since, plain.Until = nil, filter.Since.UTC(), filter.Until.UTC() // %#v would print pointers
	return &stream{s, filter, fmt.Sprintf("%#v %v", plain, filter.Selector), position}
}

// serve returns an error only before it has written anything.
func (s *stream) serve(ctx context.Context, w http.ResponseWriter) error {
	caller := callerOf(ctx)
	ctx, release, err := caller.KeepOpen(ctx)
	if err != nil {
		return err
	}
	defer release()
	bounds := caller.Bounds()
	if s.filter.Namespace != "" && bounds.AllNamespaces {
		bounds.AllNamespaces, bounds.Namespaces = false, []string{s.filter.Namespace}
	}
	wake := s.Store.Subscribe(ctx, bounds, "")
	tail, err := s.open(ctx)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	// With this id, a reader that is cut off before its first event also resumes without a gap.
	fmt.Fprintf(w, "retry: 1000\nid: %s\n\n", s.position)
	s.follow(ctx, w, wake, tail)
	return nil
}

// open reads once before the status is sent, so that a bad cursor or a database that is down gets its own.
func (s *stream) open(ctx context.Context) (store.Tail, error) {
	if s.position == "" {
		start, err := aside(ctx, auth.Streams, func(ctx context.Context) (store.Cursor, error) { return s.Store.Start(ctx, s.filter.Since) })
		if err != nil {
			return store.Tail{}, err
		}
		s.position = start
	}
	tail, err := s.read(ctx)
	if errors.Is(err, store.ErrBadCursor) {
		return tail, badParameter("Last-Event-ID", "it, or cursor, is not an id that a stream of this database gave; start again with since")
	}
	return tail, err
}

// endsStream is true when the token has been revoked, or the database has given way to another.
func endsStream(err error) bool {
	return errors.Is(err, auth.ErrUnauthenticated) || errors.Is(err, store.ErrBadCursor)
}

// follow outlasts an outage of the database, since a browser does not come back after a 503.
func (s *stream) follow(ctx context.Context, w http.ResponseWriter, wake <-chan struct{}, tail store.Tail) {
	keepAlive := time.NewTicker(keepAliveEvery)
	defer keepAlive.Stop()
	for err := error(nil); !endsStream(err); tail, err = s.read(ctx) {
		var retry <-chan time.Time
		if err != nil {
			s.reportFault(ctx, err)
			retry = time.After(retryEvery)
		} else {
			s.position = tail.Next
		}
		for _, e := range tail.Events {
			fmt.Fprintf(w, "id: %s\ndata: %s\n\n", e.Cursor, e.Body)
		}
		if http.NewResponseController(w).Flush() != nil || ctx.Err() != nil {
			return
		}
		if tail.More {
			continue
		}
		tail = store.Tail{} // not to keep the events while idle
		select {
		case <-wake:
		case <-retry:
		case <-keepAlive.C:
			fmt.Fprint(w, ": keep-alive\n\n")
			_ = http.NewResponseController(w).Flush() // the next one reports a failure
		case <-ctx.Done():
			return
		}
	}
}

// read joins a stream that has the same question, and is still waiting for its turn. So the more streams one event wakes,
// the more of them share a query. A query that has begun cannot be joined, since it may have missed the event.
func (s *stream) read(ctx context.Context) (store.Tail, error) {
	opening, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	after := s.position
	position, err := s.Store.Position(opening, after)
	if err != nil {
		return store.Tail{}, err
	}
	question := fmt.Sprintf("%x %d %s", callerOf(ctx).Key(), position, s.filterKey)
	shared := s.queuedReads.DoChan(question, func() (any, error) {
		return inTurn(context.WithoutCancel(ctx), auth.Streams, func(ctx context.Context) (store.Tail, error) {
			s.queuedReads.Forget(question)
			return s.eventsAfter(ctx, after)
		})
	})
	select {
	case <-ctx.Done():
		return store.Tail{}, context.Cause(ctx)
	case result := <-shared:
		return result.Val.(store.Tail), result.Err
	}
}

// eventsAfter asks for the scope again afterwards. Had a namespace appeared in between, its first events would be passed over.
func (s *stream) eventsAfter(ctx context.Context, after store.Cursor) (store.Tail, error) {
	caller := callerOf(ctx)
	scope, err := caller.Scope(ctx, s.filter.Namespace)
	for err == nil {
		var tail store.Tail
		tail, err = s.Store.EventsAfter(ctx, scope, s.filter, after, streamBatch)
		if err != nil {
			break
		}
		before := scope
		scope, err = caller.Scope(ctx, s.filter.Namespace)
		if err == nil && scope.CoversSame(before) {
			return tail, nil
		}
	}
	return store.Tail{}, err
}
