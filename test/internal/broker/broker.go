// Package broker embeds a real NATS server with JetStream.
package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

const streamName = "JOBS"

// Broker keeps its port and its messages through a Stop and a Start.
type Broker struct {
	URL     string
	options server.Options
	server  *server.Server
}

// New returns a Broker that is not yet running, and will keep its messages in dir.
func New(dir string) *Broker {
	port := child.FreePort()
	return &Broker{
		URL:     "nats://" + child.Address(port),
		options: server.Options{Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true},
	}
}

// Sink is an entry for a config file's "sinks" that publishes to a stream here.
func (b *Broker) Sink(name string) string {
	return fmt.Sprintf("{name: %s, nats: {url: %q, jetstream: {stream: %s, create: true}}}", name, b.URL, streamName)
}

// KVSink is an entry that keeps runs and series in a bucket here.
func (b *Broker) KVSink(name string) string { return kvSink(name, b.URL, 1) }

// DeleteWatchedBucket fails unless someone is watching that key.
func (b *Broker) DeleteWatchedBucket(ctx context.Context, key string) error {
	conn, err := nats.Connect(b.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, "KV_"+Bucket)
	if err != nil {
		return err
	}
	isWatched := false
	for consumer := range stream.ListConsumers(ctx).Info() {
		isWatched = isWatched || slices.Contains(append(consumer.Config.FilterSubjects, consumer.Config.FilterSubject), "$KV."+Bucket+"."+key)
	}
	if !isWatched {
		return errors.New("nobody watches " + key)
	}
	return js.DeleteKeyValue(ctx, Bucket)
}

// RequireToken makes the next Start refuse clients without the token.
func (b *Broker) RequireToken(token string) { b.options.Authorization = token }

// Start returns when the server takes connections.
func (b *Broker) Start() (err error) {
	b.server, err = server.NewServer(b.options.Clone())
	if err != nil {
		return err
	}
	b.server.Start()
	if !b.server.ReadyForConnections(time.Minute) {
		return errors.New("the NATS server did not start")
	}
	return nil
}

// Stop returns when the server is down.
func (b *Broker) Stop() {
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
}

// Message is one event in the stream.
type Message struct {
	event.Event
	NATSSubject string
	Body        []byte
}

// Read consumes the stream from its start. With filters, it gets only the subjects that match.
func (b *Broker) Read(ctx context.Context, filters ...string) ([]Message, error) {
	conn, err := nats.Connect(b.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	consumer, err := js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, FilterSubjects: filters})
	if err != nil {
		return nil, err
	}
	var messages []Message
	for want := int(consumer.CachedInfo().NumPending); len(messages) < want && ctx.Err() == nil; {
		batch, err := consumer.Fetch(min(want-len(messages), 1000))
		if err != nil {
			return nil, err
		}
		for msg := range batch.Messages() {
			e, err := receiver.Parse(msg.Data())
			if err != nil {
				return nil, err
			}
			messages = append(messages, Message{e, msg.Subject(), msg.Data()})
		}
	}
	return messages, ctx.Err()
}
