package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks"
)

// Server error codes that the client has no names for.
const (
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeHeaderTooLarge  jetstream.ErrorCode = 10097
)

type stream struct {
	jetStreamSettings
	prefix   string
	retryFor time.Duration
	// ackTimeout leaves part of the sink's timeout for asking why no answer came.
	ackTimeout time.Duration
	log        *slog.Logger
	// known is set once the stream has been seen, or the user turns out not to be allowed to look.
	known atomic.Bool
}

// publish asks about the stream if it does not answer. Silence alone says little: a missing stream and one that is
// electing a leader both give "no responders", and a core subscriber on the subject turns that into a timeout.
func (s *stream) publish(ctx context.Context, conn *connection, msg *natsgo.Msg) error {
	if s.Create && !s.known.Load() {
		// The right to publish is enough for a stream that exists.
		if _, err := s.find(ctx, conn); err != nil && !errors.Is(err, natsgo.ErrPermissionViolation) {
			return err
		}
		s.known.Store(true)
	}
	err := s.publishOnce(ctx, conn, msg)
	if !isUnanswered(err) || ctx.Err() != nil {
		return classifyJetStream(err)
	}

	config, findErr := s.find(ctx, conn)
	switch {
	case errors.Is(findErr, natsgo.ErrPermissionViolation):
		return s.explainUnseen(conn, err, findErr)
	case findErr != nil:
		return findErr
	case !slices.ContainsFunc(config.Subjects, func(pattern string) bool { return matches(pattern, msg.Subject) }):
		return s.missing("add that subject to it")
	}
	err = s.publishOnce(ctx, conn, msg)
	if isUnanswered(err) {
		return fmt.Errorf("stream %s exists but does not answer, as while its servers elect a leader", s.Stream)
	}
	return classifyJetStream(err)
}

func (s *stream) publishOnce(ctx context.Context, conn *connection, msg *natsgo.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, s.ackTimeout)
	defer cancel()
	return conn.unlessDenied(ctx, []string{msg.Subject}, func(ctx context.Context) error {
		_, err := conn.jetStream.PublishMsg(ctx, msg, jetstream.WithExpectStream(s.Stream))
		return err
	})
}

func isUnanswered(err error) bool {
	return errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, context.DeadlineExceeded)
}

// find returns the stream's configuration. If the stream is missing, it creates it if the settings say so.
func (s *stream) find(ctx context.Context, conn *connection) (config jetstream.StreamConfig, err error) {
	subjects := []string{"$JS.API.STREAM.INFO." + s.Stream, "$JS.API.STREAM.CREATE." + s.Stream}
	err = conn.unlessDenied(ctx, subjects, func(ctx context.Context) error {
		found, err := conn.jetStream.Stream(ctx, s.Stream)
		if errors.Is(err, jetstream.ErrStreamNotFound) && s.Create {
			found, err = s.create(ctx, conn)
		}
		if err == nil {
			config = found.CachedInfo().Config
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return config, s.missing(createAdvice)
	}
	return config, classifyJetStream(err)
}

const createAdvice = "create it, or set jetstream.create"

func (s *stream) missing(advice string) error {
	return fixSetup(fmt.Errorf("no stream %s takes %s.>; %s", s.Stream, s.prefix, advice))
}

// explainUnseen is for a publish without an answer, by a user who may not ask about the stream.
func (s *stream) explainUnseen(conn *connection, unanswered, denied error) error {
	switch {
	case conn.ConnectedClusterName() != "" || errors.Is(unanswered, context.DeadlineExceeded):
		return fmt.Errorf("stream %s does not answer, and may be missing or electing a leader; to tell which, let this NATS user publish to $JS.API.STREAM.INFO.%[1]s", s.Stream)
	case s.Create:
		return denied
	}
	return s.missing(createAdvice)
}

// matches reports whether a subject with the wildcards "*" and ">" covers subject.
func matches(pattern, subject string) bool {
	wanted, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, want := range wanted {
		switch {
		case i == len(tokens):
			return false
		case want == ">":
			return true
		case want != "*" && want != tokens[i]:
			return false
		}
	}
	return len(wanted) == len(tokens)
}

func classifyJetStream(err error) error {
	apiErr, fromServer := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, natsgo.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled),
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fixSetup(errors.New("JetStream does not answer; enable it on the server and for this account"))
	case fromServer && isTooLarge(apiErr):
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	case fromServer && !isTemporary(apiErr):
		return fixSetup(err)
	}
	return err
}

func isTooLarge(err *jetstream.APIError) bool {
	return err.ErrorCode == codeMessageTooLarge || err.ErrorCode == codeHeaderTooLarge
}

func isTemporary(err *jetstream.APIError) bool {
	return slices.Contains([]int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusConflict}, err.Code)
}
