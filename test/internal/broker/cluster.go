package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
)

// Bucket is the one that a KV sink creates.
const Bucket = "JOBS"

func kvSink(name, url string, replicas int) string {
	return fmt.Sprintf("{name: %s, nats: {url: %q, kv: {bucket: %s, create: true, replicas: %d}}}", name, url, Bucket, replicas)
}

// OpenBucket waits until a sink has created the bucket. The connection lasts until ctx ends.
func OpenBucket(ctx context.Context, url string) (bucket jetstream.KeyValue, err error) {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	err = await.Until(ctx, "the bucket", func() (err error) {
		bucket, err = js.KeyValue(ctx, Bucket)
		return err
	})
	return bucket, err
}

// WatchRuns hands take each value that a run's key is given, until ctx ends.
func WatchRuns(ctx context.Context, bucket jetstream.KeyValue, take func(value []byte)) error {
	watcher, err := bucket.Watch(ctx, "run.>")
	if err != nil {
		return err
	}
	go func() {
		for entry := range watcher.Updates() {
			if entry != nil {
				take(entry.Value())
			}
		}
	}()
	return nil
}

// Cluster is three servers.
type Cluster []*Broker

// NewCluster returns one that is not yet running, and will keep its data in dir.
func NewCluster(dir string) (c Cluster) {
	var routes []*url.URL
	for _, name := range []string{"a", "b", "c"} {
		b, port := New(filepath.Join(dir, name)), child.FreePort()
		b.options.ServerName, b.options.Cluster = name, server.ClusterOpts{Name: "three", Host: "127.0.0.1", Port: port}
		c, routes = append(c, b), append(routes, &url.URL{Scheme: "nats-route", Host: child.Address(port)})
	}
	for _, b := range c {
		b.options.Routes = routes
	}
	return c
}

// URL lists all three.
func (c Cluster) URL() string { return strings.Join([]string{c[0].URL, c[1].URL, c[2].URL}, ",") }

// KVSink is an entry for a config file's "sinks", whose bucket has a copy on each server.
func (c Cluster) KVSink(name string) string { return kvSink(name, c.URL(), len(c)) }

// Start returns when the servers have found each other.
func (c Cluster) Start(ctx context.Context) error {
	if err := errors.Join(c[0].Start(), c[1].Start(), c[2].Start()); err != nil {
		return err
	}
	return await.Until(ctx, "the NATS cluster", func() error {
		return await.That(slices.ContainsFunc(c, func(b *Broker) bool { return len(b.server.JetStreamClusterPeers()) == len(c) }), "no leader has three peers")
	})
}

// Stop returns when all are down.
func (c Cluster) Stop() {
	for _, b := range c {
		b.Stop()
	}
}

// BucketLeader waits until the bucket has one.
func (c Cluster) BucketLeader(ctx context.Context) (leader *Broker, err error) {
	err = await.Until(ctx, "the bucket's leader", func() error {
		i := slices.IndexFunc(c, func(b *Broker) bool {
			return b.server.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "KV_"+Bucket)
		})
		leader = c[max(i, 0)]
		return await.That(i >= 0, "no server leads it")
	})
	return leader, err
}
