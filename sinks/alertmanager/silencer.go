package alertmanager

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/sinks"
)

// maxSilenceDelay is how long alerts wait for their silences to be changed.
const maxSilenceDelay = 2 * time.Second

// silencer gives each alert that goes to one replica the one silence that it is to have, or none.
// It saves nothing: the replica's own list says what there is, so a restart of either side needs no code.
// It runs beside the alerts, which a silence API that is slow or forbidden must not stop.
type silencer struct {
	endpoint
	log    *slog.Logger
	redact func(string) string
	wake   chan struct{}

	mu sync.Mutex
	// held is what the replica has, as far as is known. It is nil if it must be listed again.
	held map[identity][]silence
	// toLift goes before toSet, since a silence that stays hides trouble. An alert is in one of them at most.
	toLift map[identity]bool
	toSet  map[identity]wanted
	// round is nil unless work is under way.
	round *round

	// Only run uses this.
	isFailing bool
}

// wanted is the silence that an alert is to have. The zero value stands for none.
type wanted struct {
	labels  map[string]string
	comment string
}

// round is one spell of work. Alerts wait until done is closed or the deadline has come.
type round struct {
	done     chan struct{}
	deadline time.Time
	// current is the alert whose requests are in flight.
	current identity
}

func newSilencer(e endpoint, log *slog.Logger, redact func(string) string) *silencer {
	return &silencer{endpoint: e, log: log, redact: redact, wake: make(chan struct{}, 1), toLift: map[identity]bool{}, toSet: map[identity]wanted{}}
}

// forget is for a replica that may have restarted, and for the start of a renewal, which prepares every alert again.
func (s *silencer) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = nil
	if s.round == nil { // or the work for a replica that refuses it would pile up
		clear(s.toLift)
		clear(s.toSet)
	}
}

// prepare is called before the alerts are posted. An end must find its silence lifted, and an expiry must find one in place.
func (s *silencer) prepare(ctx context.Context, alerts []*postable) {
	r := s.plan(alerts)
	if r == nil {
		return
	}
	chans.Notify(s.wake)
	select {
	case <-ctx.Done():
	case <-r.done:
	case <-time.After(time.Until(r.deadline)):
	}
}

// plan returns nil if the alerts have the silences that they are to have.
func (s *silencer) plan(alerts []*postable) (r *round) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range alerts {
		delete(s.toLift, a.identity)
		delete(s.toSet, a.identity)
		isKnown := s.held != nil && (s.round == nil || s.round.current != a.identity)
		if isKnown && isInOrder(s.held[a.identity], a.silence) {
			continue
		}
		s.add(a.identity, wanted{a.Labels, a.silence})
		s.beginRound()
		r = s.round
	}
	return r
}

func (s *silencer) add(id identity, want wanted) {
	if want.comment == "" {
		s.toLift[id] = true
	} else {
		s.toSet[id] = want
	}
}

func isInOrder(held []silence, comment string) bool {
	if comment == "" {
		return len(held) == 0
	}
	return len(held) == 1 && held[0].Comment == comment && time.Until(held[0].EndsAt) > extendWithin
}

// run does the work that prepare finds, until ctx ends. After a failure it also tries again as soon as alerts are to be posted:
// a replica that has restarted without its silences would notify of them at once.
func (s *silencer) run(ctx context.Context) {
	var backoff time.Duration
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-retry:
		}
		if !s.ensureRound() {
			continue
		}
		failure := s.work(ctx)
		if ctx.Err() != nil {
			return
		}
		s.noteAnswer(failure)
		if failure == nil || failure.Class == sinks.Rejected {
			backoff, retry = 0, nil
			continue
		}
		backoff = min(max(2*backoff, firstBackoff), maxBackoff)
		retry = time.After(max(backoff, min(failure.RetryAfter, maxPause)))
	}
}

// ensureRound reports whether there is work.
func (s *silencer) ensureRound() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.toLift)+len(s.toSet) > 0 {
		s.beginRound()
	}
	return s.round != nil
}

func (s *silencer) beginRound() {
	if s.round == nil {
		s.round = &round{done: make(chan struct{}), deadline: time.Now().Add(maxSilenceDelay)}
	}
}

func (s *silencer) endRound() {
	close(s.round.done)
	s.round = nil
}

// giveUp lets the alerts go on without their silences.
func (s *silencer) giveUp(failure *sinks.Error) *sinks.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = nil
	s.endRound()
	return failure
}

// work begins with a list, because replicas that form a cluster copy each other's silences.
func (s *silencer) work(ctx context.Context) (rejected *sinks.Error) {
	all, failure := s.listSilences(ctx)
	if failure != nil {
		return s.giveUp(failure)
	}
	for ctx.Err() == nil {
		id, want, held := s.next(all)
		if id == "" {
			break
		}
		held, failure = s.bringInOrder(ctx, held, want)
		isToRetry := failure != nil && failure.Class != sinks.Rejected
		s.finish(all, id, want, held, isToRetry)
		if isToRetry {
			return s.giveUp(failure)
		}
		if failure != nil { // the others go on, and the next renewal tries this one again
			rejected = failure
		}
	}
	return rejected
}

// next takes an alert to work on, or ends the round and returns none.
func (s *silencer) next(all map[identity][]silence) (identity, wanted, []silence) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = all
	for id := range s.toLift {
		delete(s.toLift, id)
		s.round.current = id
		return id, wanted{}, all[id]
	}
	for id, want := range s.toSet {
		delete(s.toSet, id)
		s.round.current = id
		return id, want, all[id]
	}
	s.endRound()
	return "", wanted{}, nil
}

func (s *silencer) finish(all map[identity][]silence, id identity, want wanted, held []silence, isToRetry bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all[id] = held
	if len(held) == 0 {
		delete(all, id)
	}
	if _, isSetAnew := s.toSet[id]; isToRetry && !isSetAnew && !s.toLift[id] {
		s.add(id, want)
	}
}

// bringInOrder returns what the replica then holds. Of duplicates it keeps the first, as is done at the other replicas.
func (s *silencer) bringInOrder(ctx context.Context, held []silence, want wanted) ([]silence, *sinks.Error) {
	for len(held) > 1 || len(held) == 1 && want.comment == "" {
		if failure := s.expireSilence(ctx, held[len(held)-1].ID); failure != nil {
			return held, failure
		}
		held = held[:len(held)-1]
	}
	if isInOrder(held, want.comment) {
		return held, nil
	}
	now := time.Now()
	next := silence{Matchers: matchersOf(want.labels), StartsAt: now.Add(-backdate), EndsAt: now.Add(silenceLifetime), CreatedBy: author, Comment: want.comment}
	if len(held) == 1 {
		next.ID, next.StartsAt = held[0].ID, held[0].StartsAt
	}
	id, failure := s.putSilence(ctx, next)
	if failure != nil {
		return held, failure
	}
	next.ID, next.Matchers = id, nil
	return []silence{next}, nil
}

func (s *silencer) noteAnswer(failure *sinks.Error) {
	switch {
	case failure != nil && !s.isFailing:
		s.log.Warn("an Alertmanager does not take silences, so it may notify of alerts that are silenced or acknowledged", "err", s.redact(failure.Error()))
	case failure == nil && s.isFailing:
		s.log.Info("an Alertmanager takes silences again", "replica", s.name)
	}
	s.isFailing = failure != nil
}
