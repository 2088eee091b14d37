// Package nats publishes events to core NATS or to a JetStream stream, and keeps runs and series in a bucket.
package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/tlsfault"
	"github.com/jobherald/jobherald/sinks/nats/internal/kv"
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
	bucket *bucket // nil without kv
	log    *slog.Logger
}

func newSink(setup sinks.Setup) sinks.Sink {
	cfg := decodeSettings(setup.Block)
	s := &sink{dialer: newDialer(setup.Block, cfg), prefix: cfg.SubjectPrefix, log: setup.Log}
	if js := cfg.JetStream; js != nil {
		s.stream = &stream{jetStreamSettings: *js, prefix: s.prefix, retryFor: setup.RetryFor, ackTimeout: cfg.Timeout * 2 / 3, log: setup.Log}
	}
	if cfg.KV == nil {
		return s
	}
	s.bucket = &bucket{kvSettings: *cfg.KV, log: setup.Log}
	return &kvSink{sink: s}
}

// Send writes to the bucket first. That can be repeated without effect, and a subscriber finds there what it has just been told.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	if s.bucket != nil && kv.KeyOf(&delivery.Event) != "" {
		put := func(ctx context.Context, bucket jetstream.KeyValue) error {
			return kv.PutEvent(ctx, bucket, &delivery.Event, delivery.Body)
		}
		if err := s.inBucket(ctx, put); err != nil {
			return err
		}
	}
	msg := &natsgo.Msg{
		Subject: subject(s.prefix, delivery.Event),
		Header:  natsgo.Header{"Content-Type": {event.ContentType}, natsgo.MsgIdHdr: {delivery.Event.ID}},
		Data:    delivery.Body,
	}
	return s.attempt(ctx, func(ctx context.Context, conn *connection) error {
		if s.stream != nil {
			return s.stream.publish(ctx, conn, msg)
		}
		return conn.publishAndFlush(ctx, msg)
	})
}

// attempt gives do a connection and the sink's timeout, and classifies its error.
func (s *sink) attempt(ctx context.Context, do func(context.Context, *connection) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	conn, err := s.connect(ctx)
	if err == nil {
		err = do(ctx, conn)
	}
	return s.classify(err)
}

// inBucket is attempt for [bucket.use].
func (s *sink) inBucket(ctx context.Context, do func(context.Context, jetstream.KeyValue) error, more ...string) error {
	return s.attempt(ctx, func(ctx context.Context, conn *connection) error { return s.bucket.use(ctx, conn, do, more...) })
}

// Preview names the subject, and the key.
func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	where := subject(s.prefix, envelope.Event)
	if key := kv.KeyOf(&envelope.Event); s.bucket != nil && key != "" {
		where += ", and the key " + key + " of bucket " + s.bucket.Bucket
	}
	return extension.Preview{Where: where}, nil
}

// Maintain connects ahead of the first event and makes the stream and the bucket, so that consumers can bind to them.
func (s *sink) Maintain(ctx context.Context) {
	for warned := false; ctx.Err() == nil; warned = true {
		err := s.attempt(ctx, s.prepare)
		if err == nil {
			s.log.Info("connected to NATS")
			return // from here on the client reconnects by itself
		}
		if !warned && ctx.Err() == nil {
			s.log.Warn("NATS is not ready; still trying", "err", s.block.Redact(err.Error()))
		}
		clock.Sleep(ctx, maintainInterval)
	}
}

func (s *sink) prepare(ctx context.Context, conn *connection) (err error) {
	if s.stream != nil && s.stream.Create {
		err = s.stream.ensure(ctx, conn)
	}
	if err == nil && s.bucket != nil && s.bucket.Create {
		err = s.bucket.ensure(ctx, conn)
	}
	return err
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
