package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// bucket finds or creates the one that the settings name.
type bucket struct {
	kvSettings
	log *slog.Logger
	// opened is nil until the bucket has been found, and after an error.
	opened atomic.Pointer[openBucket]
}

type openBucket struct {
	jetstream.KeyValue
	conn *connection
}

func (b *bucket) streamName() string { return "KV_" + b.Bucket }

// use runs do on the bucket. The requests that do makes beside reads and writes have subjects that begin with one of more.
func (b *bucket) use(ctx context.Context, conn *connection, do func(context.Context, jetstream.KeyValue) error, more ...string) error {
	subjects := append([]string{"$KV." + b.Bucket + ".", "$JS.API.INFO"}, more...)
	for _, request := range []string{"STREAM.INFO", "STREAM.CREATE", "STREAM.MSG.GET", "DIRECT.GET"} {
		subjects = append(subjects, "$JS.API."+request+"."+b.streamName())
	}
	err := conn.unlessDenied(ctx, subjects, func(ctx context.Context) error {
		open := b.opened.Load()
		if open == nil || open.conn != conn {
			found, err := b.find(ctx, conn)
			if err != nil {
				return err
			}
			open = &openBucket{found, conn}
			b.opened.Store(open)
		}
		err := do(ctx, open.KeyValue)
		if isUnanswered(err) || errors.Is(err, natsgo.ErrNoResponders) { // the next attempt finds out why
			b.opened.Store(nil)
			return fmt.Errorf("bucket %s does not answer, as while its servers elect a leader", b.Bucket)
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		b.opened.Store(nil)
		return fmt.Errorf("bucket %s is gone", b.Bucket)
	}
	return classifyJetStream(err)
}

func (b *bucket) find(ctx context.Context, conn *connection) (jetstream.KeyValue, error) {
	found, err := conn.jetStream.KeyValue(ctx, b.Bucket)
	switch {
	case !errors.Is(err, jetstream.ErrBucketNotFound):
		return found, err
	case !b.Create:
		return nil, fixSetup(fmt.Errorf("there is no bucket %s; create it, or set kv.create", b.Bucket))
	}
	found, err = conn.jetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: b.Bucket, Description: "Kubernetes Job runs and series from jobherald", TTL: *b.Keep, Replicas: b.Replicas, Storage: jetstream.FileStorage,
	})
	if errors.Is(err, jetstream.ErrBucketExists) { // someone else was quicker
		return conn.jetStream.KeyValue(ctx, b.Bucket)
	} else if err != nil {
		return nil, fmt.Errorf("cannot create bucket %s: %w", b.Bucket, err)
	}
	b.log.Info("bucket created", "bucket", b.Bucket)
	return found, nil
}

// info is the answer of the bucket's leader, where a read may come from a server that lags.
func (b *bucket) info(ctx context.Context, conn *connection) (info *jetstream.StreamInfo, err error) {
	err = b.use(ctx, conn, func(ctx context.Context, _ jetstream.KeyValue) error {
		stream, err := conn.jetStream.Stream(ctx, b.streamName())
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	return info, err
}

// ensure creates the bucket if it is missing. One that exists is left as it is, so it warns of settings that have no effect.
func (b *bucket) ensure(ctx context.Context, conn *connection) error {
	info, err := b.info(ctx, conn)
	if err == nil && (info.Config.MaxAge != *b.Keep || b.Replicas != 0 && b.Replicas != info.Config.Replicas) {
		b.log.Warn("the bucket exists with another keep or replicas, and jobherald does not change it; use `nats kv edit`", "bucket", b.Bucket)
	}
	return err
}
