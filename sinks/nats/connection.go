package nats

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// connection detects what the server denies, which NATS reports apart from the publish.
type connection struct {
	*natsgo.Conn
	login     login
	jetStream jetstream.JetStream
	coreTurn  chan struct{}

	mu       sync.Mutex
	requests map[*request]struct{}
}

type request struct {
	subjects []string
	fail     context.CancelCauseFunc
}

func dialConnection(l login, options []natsgo.Option) (*connection, error) {
	c := &connection{login: l, coreTurn: make(chan struct{}, 1), requests: map[*request]struct{}{}}
	var err error
	c.Conn, err = natsgo.Connect(l.url, append(options, natsgo.ErrorHandler(c.onError))...)
	if err != nil {
		return nil, err
	}
	c.jetStream, err = jetstream.New(c.Conn)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// publishAndFlush relies on the server sending a denial before it answers the flush.
// The client keeps only the last error, so core publishes take turns.
func (c *connection) publishAndFlush(ctx context.Context, msg *natsgo.Msg) error {
	select {
	case c.coreTurn <- struct{}{}:
		defer func() { <-c.coreTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	earlier, reconnects := c.LastError(), c.Stats().Reconnects
	if err := c.PublishMsg(msg); err != nil {
		return err
	}
	if err := c.FlushWithContext(ctx); err != nil {
		return err
	}
	if last := c.LastError(); errors.Is(last, natsgo.ErrPermissionViolation) && !errors.Is(last, earlier) {
		return last
	}
	if c.Stats().Reconnects != reconnects {
		return errors.New("the connection broke between the publish and its flush")
	}
	return nil
}

// unlessDenied runs do, whose requests go to subjects that begin with one of these. A denied one would otherwise only time out.
func (c *connection) unlessDenied(ctx context.Context, subjects []string, do func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &request{subjects, fail}
	c.mu.Lock()
	c.requests[r] = struct{}{}
	c.mu.Unlock()

	err := do(ctx)

	c.mu.Lock()
	delete(c.requests, r)
	c.mu.Unlock()
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, natsgo.ErrPermissionViolation) {
		return cause
	}
	return err
}

func (c *connection) onError(conn *natsgo.Conn, _ *natsgo.Subscription, err error) {
	if !errors.Is(err, natsgo.ErrPermissionViolation) {
		return
	}
	// The one subscription is the inbox for all answers, and the server denies it only once.
	inboxDenied := strings.Contains(err.Error(), "for Subscription")
	named := func(subject string) bool { return strings.Contains(err.Error(), `"`+subject) }
	c.mu.Lock()
	for r := range c.requests {
		if inboxDenied || slices.ContainsFunc(r.subjects, named) {
			r.fail(err)
		}
	}
	c.mu.Unlock()
	if inboxDenied {
		conn.Close()
	}
}
