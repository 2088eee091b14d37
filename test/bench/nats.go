package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/watcher/event"
)

func (b *bench) startNATS() (*broker.Broker, nats.JetStreamContext, error) {
	bus := broker.New(filepath.Join(b.Dir, b.unique("nats")))
	b.cleanups = append(b.cleanups, bus.Stop)
	if err := bus.Start(); err != nil {
		return nil, nil, err
	}
	conn, err := nats.Connect(bus.URL)
	if err != nil {
		return nil, nil, err
	}
	b.cleanups = append(b.cleanups, conn.Close)
	js, err := conn.JetStream()
	return bus, js, err
}

// feedFromJetStream has the inbox take each event once a stream has stored it, which is when its publisher is acknowledged.
func (b *bench) feedFromJetStream(_ context.Context, in *inbox) error {
	bus, js, err := b.startNATS()
	if err != nil {
		return err
	}
	in.sink = bus.Sink("bus")
	if _, err := js.AddStream(&nats.StreamConfig{Name: "JOBS", Subjects: []string{"jobherald.>"}}); err != nil {
		return err
	}
	_, err = js.Subscribe("jobherald.>", func(message *nats.Msg) { in.take(message.Data) }, nats.OrderedConsumer())
	return err
}

// feedFromBucket has it take each verdict that a watch on the runs' keys gives. A key holds only its run's latest event, so no other counts.
func (b *bench) feedFromBucket(ctx context.Context, in *inbox) error {
	bus, js, err := b.startNATS()
	if err != nil {
		return err
	}
	in.sink, in.judged = bus.KVSink("bus"), []event.Type{event.JobFailed}
	if _, err := js.CreateKeyValue(&nats.KeyValueConfig{Bucket: broker.Bucket, TTL: 7 * 24 * time.Hour}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	b.cleanups = append(b.cleanups, stop)
	bucket, err := broker.OpenBucket(ctx, bus.URL)
	if err != nil {
		return err
	}
	return broker.WatchRuns(ctx, bucket, in.take)
}

func checkBucket(js nats.JetStreamContext) error {
	info, err := js.StreamInfo("KV_" + broker.Bucket)
	if err != nil {
		return err
	}
	return await.That(info.State.Msgs > 0, "the bucket is empty")
}
