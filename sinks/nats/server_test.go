package nats_test

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/nats"
)

// bus is a real NATS server.
type bus struct {
	*server.Server
	t        *testing.T
	storeDir string
}

func startBus(t *testing.T, opts *server.Options) bus {
	t.Helper()
	opts.Host, opts.Port, opts.NoLog, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, true
	if opts.StoreDir == "" {
		opts.StoreDir = t.TempDir()
	}
	s, err := server.NewServer(opts)
	testkit.Must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return bus{s, t, opts.StoreDir}
}

func (b bus) sink(more string) testkit.Sink {
	b.t.Helper()
	return testkit.Load(b.t, nats.Kind(), fmt.Sprintf("{url: %q, %s}", b.ClientURL(), more))
}

func (b bus) client(options ...natsgo.Option) (*natsgo.Conn, jetstream.JetStream) {
	b.t.Helper()
	conn, err := natsgo.Connect(b.ClientURL(), options...)
	testkit.Must(b.t, err)
	b.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	testkit.Must(b.t, err)
	return conn, js
}

// link is a TCP relay that can break, or swallow what is sent through it.
type link struct {
	net.Listener
	mu    sync.Mutex
	mode  linkMode
	conns []net.Conn
}

type linkMode int

const (
	relaying linkMode = iota
	refusing
	swallowing
)

func newLink(t *testing.T, to net.Addr) *link {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	l := &link{Listener: listener}
	t.Cleanup(func() { listener.Close(); l.set(refusing) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to.String())
			if err != nil {
				near.Close()
				continue
			}
			l.mu.Lock()
			l.conns = append(l.conns, near, far)
			l.mu.Unlock()
			go l.relay(near, far)
			go l.relay(far, near)
		}
	}()
	return l
}

func (l *link) relay(from io.Reader, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		mode := l.mode
		l.mu.Unlock()
		if err == nil && mode == relaying {
			_, err = to.Write(buffer[:n])
		}
		if err != nil || mode == refusing {
			return
		}
	}
}

// set ends the open connections, unless they are to fall silent.
func (l *link) set(mode linkMode) (undo func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mode = mode
	if mode != swallowing {
		for _, conn := range l.conns {
			conn.Close()
		}
	}
	return func() { l.set(relaying) }
}
