package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"

	"github.com/jobherald/jobherald/config"
)

// One server gets this long at most, so that an attempt has time to reach the next in the list.
const maxDialTime = 3 * time.Second

// dialer keeps one connection. The client reconnects it for ever, but cannot say why it is
// down, so a send that finds it down dials for itself and gets either a connection or the cause.
type dialer struct {
	block          *config.Block
	access         access
	timeout        time.Duration
	handshakeFirst bool
	dials          singleflight.Group

	mu     sync.Mutex
	conn   *connection
	closed bool
}

func newDialer(block *config.Block, cfg *settings) *dialer {
	return &dialer{block: block, access: newAccess(block, cfg), timeout: cfg.Timeout, handshakeFirst: cfg.TLSHandshakeFirst}
}

func (d *dialer) connect(ctx context.Context) (*connection, error) {
	l, err := d.access.current()
	if err != nil {
		return nil, fixSetup(err)
	}
	if conn := d.usable(l); conn != nil {
		return conn, nil
	}
	// The library's Connect takes no context, so it runs aside and the caller may leave.
	select {
	case result := <-d.dials.DoChan("", func() (any, error) { return d.dial(l) }):
		conn, _ := result.Val.(*connection)
		return conn, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *dialer) usable(l login) *connection {
	d.mu.Lock()
	defer d.mu.Unlock()
	hasSameLogin := d.conn != nil && d.conn.login == l
	if hasSameLogin && d.conn.IsConnected() {
		return d.conn
	}
	return nil
}

func (d *dialer) dial(l login) (*connection, error) {
	if conn := d.usable(l); conn != nil {
		return conn, nil
	}
	options, err := l.options()
	if err != nil {
		return nil, fixSetup(err)
	}
	if d.handshakeFirst {
		options = append(options, natsgo.TLSHandshakeFirst())
	}
	conn, err := dialConnection(l, append(options,
		natsgo.Name("jobherald"),
		natsgo.Timeout(min(d.timeout, maxDialTime)),
		natsgo.FlusherTimeout(d.timeout),
		natsgo.PingInterval(10*time.Second),
		natsgo.MaxReconnects(-1),
		natsgo.IgnoreAuthErrorAbort(),
		// With a buffer, a publish would succeed into memory while the server is away.
		natsgo.ReconnectBufSize(-1),
	))
	if err != nil {
		return nil, d.explain(err)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		conn.Close()
		return nil, errors.New("the sink is closed")
	}
	if d.conn != nil {
		d.conn.Close()
	}
	d.conn = conn
	return conn, nil
}

// explain adds advice to the errors that come of the two sides disagreeing on who speaks first.
func (d *dialer) explain(err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case d.handshakeFirst && notTLS:
		return fixSetup(fmt.Errorf("cannot connect: %w; remove tlsHandshakeFirst, or set handshake_first on the server", err))
	case !d.handshakeFirst && isReadTimeout(err):
		return fmt.Errorf("cannot connect: %w; if the server has handshake_first, set tlsHandshakeFirst", err)
	}
	return fmt.Errorf("cannot connect: %w", err)
}

func isReadTimeout(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "read" && opErr.Timeout()
}

// Close ends the connection for good.
func (d *dialer) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.conn != nil {
		d.conn.Close()
	}
	return nil
}
