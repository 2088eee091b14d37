// Example receives jobherald's events from JetStream, and handles each once.
//
//	go run ./watcher/event/example -url nats://localhost:4222 -stream JOBS
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/watcher/event"
)

// name is that of the durable consumer, which goes on where it left off, and of the bucket of handled IDs.
const name = "example"

// handle is where your work goes. After a crash just as it returns, it gets that one event again.
func handle(e event.Event) error {
	_, err := fmt.Println(e.Type.Short(), e.Data.Summary)
	return err
}

func main() {
	url := flag.String("url", nats.DefaultURL, "the NATS server")
	stream := flag.String("stream", "JOBS", "the sink's jetstream.stream")
	flag.Parse()
	log.Fatal(receive(context.Background(), *url, *stream))
}

func receive(ctx context.Context, url, stream string) error {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// One at a time keeps the events in order, also when one has to be tried again.
	consumer, err := js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{Durable: name, MaxAckPending: 1})
	if err != nil {
		return fmt.Errorf("stream %s: %w", stream, err)
	}
	handled, err := js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: 7 * 24 * time.Hour})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		if err := handleOnce(ctx, handled, msg); err != nil {
			log.Print(err, "; trying again")
			_ = msg.NakWithDelay(5 * time.Second) // if this is lost, the server sends it again anyway
		}
	})
	if err != nil {
		return err
	}
	<-consuming.Closed()
	return errors.New("the consumer has gone")
}

func handleOnce(ctx context.Context, handled jetstream.KeyValue, msg jetstream.Msg) error {
	var e event.Event
	if json.Unmarshal(msg.Data(), &e) != nil || e.ID == "" {
		log.Printf("passing over a message on %q that is not an event", msg.Subject())
		return msg.Term()
	}
	_, err := handled.Get(ctx, e.ID)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		err = handle(e)
		if err == nil {
			_, err = handled.Put(ctx, e.ID, nil)
		}
	}
	if err != nil {
		return err
	}
	return msg.Ack()
}
