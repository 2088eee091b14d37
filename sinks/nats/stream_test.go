package nats_test

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/nats"
)

// A core subscriber keeps the server from answering "no responders" for a stream that is missing.
func TestACoreSubscriberDoesNotHideAMissingStream(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{JetStream: true})
	conn, js := b.client()
	sub, err := conn.SubscribeSync("jobherald.>")
	testkit.Must(t, err)
	testkit.Must(t, conn.Flush())

	sink := b.sink("timeout: 6s, " + createdStream)
	sink.WantDelivered(testkit.Sample("a"))
	testkit.Must(t, conn.Flush())
	if seen, _, _ := sub.Pending(); seen != 1 {
		t.Errorf("the subscriber got the event %d times", seen)
	}
	testkit.Must(t, js.DeleteStream(t.Context(), "JOBS"))
	b.sink("timeout: 3s, "+existingStream).WantFailure(testkit.Sample("b"), sinks.FixSetup, "create it, or set jetstream.create")
	sink.WantDelivered(testkit.Sample("b"))
}

func TestTLSHandshakeFirst(t *testing.T) {
	t.Parallel()
	host, client := testkit.NewIdentity(t), testkit.NewIdentity(t)
	first := startBus(t, &server.Options{TLSConfig: host.Serving(client), TLSTimeout: 30, TLSHandshakeFirst: true})
	first.sink("tlsHandshakeFirst: true, " + client.Settings(host)).WantDelivered(testkit.Sample("a"))
	first.sink(client.Settings(host)).WantFailure(testkit.Sample("a"), sinks.TryLater, "set tlsHandshakeFirst")
	usual := startBus(t, &server.Options{TLSConfig: host.Serving(client), TLSTimeout: 30})
	usual.sink("tlsHandshakeFirst: true, "+client.Settings(host)).WantFailure(testkit.Sample("a"), sinks.FixSetup, "remove tlsHandshakeFirst")
}

// startCluster returns three servers that have yet to elect a leader.
func startCluster(t *testing.T) []bus {
	t.Helper()
	// A clustered JetStream server must name a route. The first names a port of the test's, where nothing answers.
	placeholder, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { placeholder.Close() })
	first := startMember(t, "a", "", placeholder.Addr())
	return []bus{first, startMember(t, "b", "", first.ClusterAddr()), startMember(t, "c", "", first.ClusterAddr())}
}

func startMember(t *testing.T, name, storeDir string, route net.Addr) bus {
	t.Helper()
	return startBus(t, &server.Options{
		ServerName: name, JetStream: true, StoreDir: storeDir, Routes: []*url.URL{{Scheme: "nats-route", Host: route.String()}},
		Cluster: server.ClusterOpts{Name: "three", Host: "127.0.0.1", Port: server.RANDOM_PORT},
	})
}

func eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

func TestOnThreeServersAnElectionIsNoMissingStream(t *testing.T) {
	t.Parallel()
	servers := startCluster(t)
	eventually(t, "the cluster", func() error {
		if !slices.ContainsFunc(servers, func(b bus) bool { return len(b.JetStreamClusterPeers()) == 3 }) {
			return errors.New("no leader has three peers")
		}
		return nil
	})
	var urls []string
	for _, b := range servers {
		urls = append(urls, b.ClientURL())
	}
	load := func(stream string) testkit.Sink {
		return testkit.Load(t, nats.Kind(), fmt.Sprintf("{url: %q, timeout: 3s, %s}", strings.Join(urls, ","), stream))
	}
	deliver := func(sink testkit.Sink, job string) {
		e := testkit.Sample(job)
		eventually(t, "the delivery of "+job, func() error {
			failure := sink.Send(e)
			if failure == nil {
				return nil
			}
			if failure.Class != sinks.TryLater {
				t.Fatalf("%s failed as %s: %v", job, failure.Class, failure)
			}
			return failure
		})
	}
	deliver(load("jetstream: {stream: JOBS, create: true, replicas: 3, maxBytes: 10Mi, duplicateWindow: 2h}"), "first")

	isLeader := func(b bus) bool { return b.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "JOBS") }
	leader := slices.IndexFunc(servers, isLeader)
	if leader < 0 {
		t.Fatal("the stream has no leader")
	}
	// An election among two servers may be over before an event comes. With one, it lasts until another is back.
	others := slices.Delete(slices.Clone(servers), leader, leader+1)
	others[0].Shutdown()
	servers[leader].Shutdown()
	others[0].WaitForShutdown()
	sink := load(existingStream)
	sink.WantFailure(testkit.Sample("no-quorum"), sinks.TryLater, "")
	startMember(t, others[0].Name(), others[0].storeDir, others[1].ClusterAddr())
	deliver(sink, "second")

	_, js := others[1].client()
	var stream jetstream.Stream
	eventually(t, "the stream", func() (err error) {
		stream, err = js.Stream(t.Context(), "JOBS")
		return err
	})
	info := stream.CachedInfo()
	if cfg := info.Config; cfg.Replicas != 3 || cfg.MaxBytes != 10<<20 || cfg.Duplicates != 2*time.Hour || info.State.Msgs != 2 {
		t.Errorf("the stream has %d messages, and %+v", info.State.Msgs, cfg)
	}
}
