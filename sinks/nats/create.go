package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The bounds of a stream that jobherald creates. By default it has none in bytes, which would reserve that much of the server's disk.
const (
	streamMaxAge      = 7 * 24 * time.Hour
	streamMaxMessages = 1_000_000
	// The last retry comes a little after retryFor.
	duplicateMargin = time.Hour
)

func (s *stream) create(ctx context.Context, conn *connection) (jetstream.Stream, error) {
	window := cmp.Or(s.DuplicateWindow, s.retryFor+duplicateMargin)
	created, err := conn.jetStream.CreateStream(ctx, jetstream.StreamConfig{
		Name:        s.Stream,
		Description: "Kubernetes Job events from jobherald",
		Subjects:    []string{s.prefix + ".>"},
		Storage:     jetstream.FileStorage,
		Replicas:    s.Replicas,
		MaxAge:      max(streamMaxAge, window),
		MaxMsgs:     streamMaxMessages,
		MaxBytes:    s.maxBytes,
		Duplicates:  window,
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // someone else was quicker
		return conn.jetStream.Stream(ctx, s.Stream)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create stream %s: %w", s.Stream, err)
	}
	s.log.Info("stream created", "stream", s.Stream)
	return created, nil
}

// ensure creates the stream if it is missing. One that exists is left as it is, so it warns of settings that have no effect.
func (s *stream) ensure(ctx context.Context, conn *connection) error {
	actual, err := s.find(ctx, conn)
	if err != nil {
		return err
	}
	s.known.Store(true)
	var keys []string
	if s.Replicas != 0 && s.Replicas != actual.Replicas {
		keys = append(keys, "replicas")
	}
	if s.maxBytes != 0 && s.maxBytes != actual.MaxBytes {
		keys = append(keys, "maxBytes")
	}
	if s.DuplicateWindow != 0 && s.DuplicateWindow != actual.Duplicates {
		keys = append(keys, "duplicateWindow")
	}
	if len(keys) > 0 {
		s.log.Warn("the stream exists with other settings, and jobherald does not change it; use `nats stream edit`",
			"stream", s.Stream, "keys", strings.Join(keys, ","))
	}
	return nil
}
