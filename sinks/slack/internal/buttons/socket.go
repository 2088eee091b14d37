package buttons

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
)

const (
	firstBackoff, maxBackoff = time.Second, time.Minute
	// acknowledgeWithin is short of the 3 s that Slack allows for an envelope.
	acknowledgeWithin = 2 * time.Second
)

// Apps holds one connection for each app, because Slack allows ten, and gives a click to any of them. The zero value is ready for use.
type Apps struct {
	mu      sync.Mutex
	byToken map[string]*app
}

// app is one connection, and the sinks that use it. The lock of Apps guards it.
type app struct {
	terms []*term
	// problem is nil while it is connected, and before isKnown.
	isKnown bool
	problem error
	stop    func()
}

// join has the term take its clicks until leave is called. The first to join connects, with its own settings.
func (all *Apps) join(token string, t *term) (leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byToken == nil {
		all.byToken = map[string]*app{}
	}
	a := all.byToken[token]
	if a == nil {
		var running sync.WaitGroup
		ctx, cancel := context.WithCancel(context.WithoutCancel(t.ctx))
		a = &app{stop: func() { cancel(); running.Wait() }}
		all.byToken[token] = a
		running.Go(func() { all.keepConnected(ctx, a, t.Buttons, token) })
	}
	if a.terms = append(a.terms, t); a.isKnown {
		t.show(a.problem)
	}
	return func() {
		all.mu.Lock()
		a.terms = slices.DeleteFunc(a.terms, func(other *term) bool { return other == t })
		isLast := len(a.terms) == 0
		if isLast {
			delete(all.byToken, token)
		}
		all.mu.Unlock()
		if isLast {
			a.stop()
		}
	}
}

func (all *Apps) show(a *app, problem error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a.isKnown, a.problem = true, problem
	for _, t := range a.terms {
		t.show(problem)
	}
}

// keepConnected retries every failure itself. The library gives up on some, and waits up to five minutes after others.
func (all *Apps) keepConnected(ctx context.Context, a *app, settings *Buttons, token string) {
	caller := pacedCaller{settings.NewCaller(), rate.NewLimiter(rate.Every(5*time.Second), 5)}
	for backoff := firstBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		err := settings.connect(ctx, token, caller, func(client *socketmode.Client, e socketmode.Event) {
			if e.Type == socketmode.EventTypeHello {
				backoff = firstBackoff
				all.show(a, nil)
			} else if e.Request != nil && e.Request.EnvelopeID != "" {
				// If this fails, Slack tells the person that the app did not answer.
				all.take(a, e, sync.OnceFunc(func() { _ = client.AckCtx(ctx, e.Request.EnvelopeID, nil) }))
			}
		})
		if ctx.Err() != nil {
			return
		}
		all.show(a, explain(err))
		if failure, ok := errors.AsType[*sinks.Error](err); ok {
			clock.Sleep(ctx, min(failure.RetryAfter, maxBackoff))
		}
		clock.Sleep(ctx, backoff)
	}
}

// pacedCaller is for the library's own reconnecting, which has no pause if Slack hangs up at once.
type pacedCaller struct {
	Caller
	limiter *rate.Limiter
}

func (c pacedCaller) Do(request *http.Request) (*http.Response, error) {
	if err := c.limiter.Wait(request.Context()); err != nil {
		return nil, err
	}
	return c.Caller.Do(request)
}

func (b *Buttons) api(token string, caller Caller) *slackgo.Client {
	return slackgo.New("", slackgo.OptionAppLevelToken(token), slackgo.OptionAPIURL(b.APIURL), slackgo.OptionHTTPClient(caller))
}

// connect returns once an attempt to connect has failed. The library renews a connection that Slack ends.
func (b *Buttons) connect(ctx context.Context, token string, caller Caller, take func(*socketmode.Client, socketmode.Event)) error {
	tlsConfig, err := b.Client.TLSConfig()
	if err != nil {
		return err
	}
	dialer := &websocket.Dialer{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, HandshakeTimeout: httpsend.DefaultTimeout}
	client := socketmode.New(b.api(token, caller), socketmode.OptionDialer(dialer))
	var running sync.WaitGroup
	defer running.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	running.Go(func() { fail(client.RunContext(ctx)) })
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case e := <-client.Events:
			if failed, isFailure := e.Data.(*slackgo.ConnectionErrorEvent); isFailure {
				return failed.ErrorObj
			}
			take(client, e)
		}
	}
}

// take gives a click to the sink whose button it was, or else to any, which says that it is not.
// Its envelope is acknowledged once the action is saved, so that a leader that dies in between does not swallow it.
func (all *Apps) take(a *app, e socketmode.Event, acknowledge func()) {
	callback, _ := e.Data.(slackgo.InteractionCallback)
	if callback.Type != slackgo.InteractionTypeBlockActions || len(callback.ActionCallback.BlockActions) != 1 {
		acknowledge()
		return
	}
	c := click{InteractionCallback: &callback, action: callback.ActionCallback.BlockActions[0]}
	c.sender, c.alertID, _ = strings.Cut(c.action.BlockID, " ")
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(a.terms) > 0 {
		t := a.terms[max(slices.IndexFunc(a.terms, func(t *term) bool { return t.sender == c.sender }), 0)]
		t.clicks.Go(func() {
			defer time.AfterFunc(acknowledgeWithin, acknowledge).Stop()
			t.answer(c, t.act(c, acknowledge))
		})
	}
}

// Check asks Slack for a connection without making it, so that no click is taken from the leader.
func (b *Buttons) Check(ctx context.Context) error {
	token, err := b.Token.Value()
	if err == nil {
		_, _, err = b.api(token, b.NewCaller()).StartSocketModeContext(ctx)
	}
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: fmt.Errorf("its messages would have no buttons: %w", explain(err))}
	}
	return nil
}

func explain(err error) error {
	refused, isRefusal := errors.AsType[slackgo.SlackErrorResponse](err)
	switch code := refused.Err; {
	case !isRefusal:
		return fmt.Errorf("cannot connect with appToken: %w", err)
	case code == "missing_scope":
		return errors.New("appToken lacks the scope connections:write; make one that has it, under the app's Basic Information")
	case code == "not_allowed_token_type":
		return errors.New("appToken is another kind of token; use an App-Level Token, which starts with xapp-")
	case slices.Contains([]string{"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}, code):
		return fmt.Errorf("appToken is refused with %s; generate an App-Level Token under the app's Basic Information", code)
	default:
		return fmt.Errorf("the Slack API answered appToken with %.60q; check that the app has Socket Mode on", code)
	}
}
