// Package nats publishes events to core NATS or to a JetStream stream.
package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/tlsfault"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	parallel         = 8
	maintainInterval = 2 * time.Second
)

// Kind is the sink that a config file names with the key "nats".
func Kind() sinks.Kind {
	return sinks.Kind{Name: "nats", New: newSink, Parallel: parallel}
}

type sink struct {
	*dialer
	prefix string
	stream *stream // nil for core NATS
	log    *slog.Logger
}

func newSink(setup sinks.Setup) sinks.Sink {
	cfg := decodeSettings(setup.Block)
	s := &sink{dialer: newDialer(setup.Block, cfg), prefix: cfg.SubjectPrefix, log: setup.Log}
	if js := cfg.JetStream; js != nil {
		s.stream = &stream{jetStreamSettings: *js, prefix: s.prefix, retryFor: setup.RetryFor, ackTimeout: cfg.Timeout * 2 / 3, log: setup.Log}
	}
	return s
}

func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	msg := &natsgo.Msg{
		Subject: subject(s.prefix, delivery.Event),
		Header:  natsgo.Header{"Content-Type": {event.ContentType}, natsgo.MsgIdHdr: {delivery.Event.ID}},
		Data:    delivery.Body,
	}
	conn, err := s.connect(ctx)
	switch {
	case err != nil:
	case s.stream != nil:
		err = s.stream.publish(ctx, conn, msg)
	default:
		err = conn.publishAndFlush(ctx, msg)
	}
	return s.classify(err)
}

// Preview names the subject.
func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	return extension.Preview{Where: subject(s.prefix, envelope.Event)}, nil
}

// Maintain connects ahead of the first event and makes the stream, so that consumers can bind to it.
func (s *sink) Maintain(ctx context.Context) {
	for warned := false; ctx.Err() == nil; warned = true {
		err := s.prepare(ctx)
		if err == nil {
			s.log.Info("connected to NATS")
			return // from here on the client reconnects by itself
		}
		if !warned && ctx.Err() == nil {
			s.log.Warn("NATS is not ready; still trying", "err", s.block.Redact(s.classify(err).Error()))
		}
		clock.Sleep(ctx, maintainInterval)
	}
}

func (s *sink) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	conn, err := s.connect(ctx)
	createsStream := s.stream != nil && s.stream.Create
	if err != nil || !createsStream {
		return err
	}
	return s.stream.ensure(ctx, conn)
}

func (s *sink) classify(err error) error {
	_, classified := errors.AsType[*sinks.Error](err)
	switch {
	case err == nil, classified:
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("timed out: no answer within %s", s.timeout)
	case errors.Is(err, natsgo.ErrMaxPayload):
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	case errors.Is(err, natsgo.ErrPermissionViolation):
		return fixSetup(fmt.Errorf("%w; allow it for this NATS user", err))
	case errors.Is(err, natsgo.ErrAuthorization), errors.Is(err, natsgo.ErrAuthExpired), errors.Is(err, natsgo.ErrAuthRevoked),
		errors.Is(err, natsgo.ErrAccountAuthExpired), errors.Is(err, natsgo.ErrNkeysNotSupported):
		return fixSetup(fmt.Errorf("%w; check the credentials", err))
	case errors.Is(err, natsgo.ErrSecureConnWanted), errors.Is(err, natsgo.ErrHeadersNotSupported):
		return fixSetup(err)
	}
	return tlsfault.Classify(err)
}

func fixSetup(err error) error { return &sinks.Error{Class: sinks.FixSetup, Err: err} }
