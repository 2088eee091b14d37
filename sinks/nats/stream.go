package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks"
)

// The bounds of a stream that jobherald creates. One in bytes would reserve that much of the server's disk.
const (
	streamMaxAge      = 7 * 24 * time.Hour
	streamMaxMessages = 1_000_000
	// The last retry comes a little after retryFor.
	duplicateMargin = time.Hour
)

// Server error codes that the client has no names for.
const (
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeHeaderTooLarge  jetstream.ErrorCode = 10097
)

type stream struct {
	name, prefix string
	create       bool
	retryFor     time.Duration
	log          *slog.Logger
}

func (s *stream) apiSubjects() []string {
	return []string{"$JS.API.STREAM.INFO." + s.name, "$JS.API.STREAM.CREATE." + s.name}
}

// publish asks about the stream only if none answers, so that the right to publish is enough.
func (s *stream) publish(ctx context.Context, conn *connection, msg *natsgo.Msg) error {
	return conn.unlessDenied(ctx, append(s.apiSubjects(), msg.Subject), func(ctx context.Context) error {
		_, err := conn.jetStream.PublishMsg(ctx, msg, jetstream.WithExpectStream(s.name))
		if errors.Is(err, jetstream.ErrNoStreamResponse) && s.create {
			if err := s.ensure(ctx, conn); err != nil {
				return err
			}
			_, err = conn.jetStream.PublishMsg(ctx, msg, jetstream.WithExpectStream(s.name))
		}
		return s.classify(err)
	})
}

// ensure creates the stream if it is missing, and leaves one that exists as it is.
func (s *stream) ensure(ctx context.Context, conn *connection) error {
	if _, err := conn.jetStream.Stream(ctx, s.name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return s.classify(err)
	}
	window := s.retryFor + duplicateMargin
	_, err := conn.jetStream.CreateStream(ctx, jetstream.StreamConfig{
		Name:        s.name,
		Description: "Kubernetes Job events from jobherald",
		Subjects:    []string{s.prefix + ".>"},
		Storage:     jetstream.FileStorage,
		MaxAge:      max(streamMaxAge, window),
		MaxMsgs:     streamMaxMessages,
		Duplicates:  window,
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	} else if err != nil {
		return s.classify(fmt.Errorf("cannot create stream %s: %w", s.name, err))
	}
	s.log.Info("stream created", "stream", s.name)
	return nil
}

func (s *stream) classify(err error) error {
	apiErr, fromServer := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		advice := "create it, or set jetstream.create"
		if s.create {
			advice = "add that subject to it"
		}
		return fixSetup(fmt.Errorf("no stream %s takes %s.>; %s", s.name, s.prefix, advice))
	case errors.Is(err, natsgo.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled),
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fixSetup(errors.New("JetStream does not answer; enable it on the server and for this account"))
	case fromServer && (apiErr.ErrorCode == codeMessageTooLarge || apiErr.ErrorCode == codeHeaderTooLarge):
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	case fromServer && apiErr.Code != http.StatusServiceUnavailable && apiErr.Code != http.StatusTooManyRequests &&
		apiErr.Code != http.StatusConflict:
		return fixSetup(err)
	}
	return err
}
