// Package auth says who is calling the API or the page, which runs they may read, and on which alerts they may act.
//
// Of this module it may import only config and store.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

var (
	// ErrUnauthenticated is for a missing, wrong or revoked token. The text of any other error is for the log alone.
	ErrUnauthenticated = errors.New("the token is missing or not valid")
	// ErrNoReview wraps what went wrong in asking the cluster.
	ErrNoReview = errors.New("cannot ask the cluster about a token")
)

// Options are what Configure does not change.
type Options struct {
	// Cluster names the cluster that Connect reaches. Its tokens open only the runs that have this name.
	Cluster string
	// Connect is called only if the config accepts the cluster's tokens.
	Connect func() (*rest.Config, error)
	// Store says which namespaces there are.
	Store store.Reader
	Log   *slog.Logger
}

// Gate lets nobody in until it is configured.
type Gate struct {
	opts     Options
	reviewer func() (*reviewer, error)
	rules    atomic.Pointer[rules]
	open     openRequests
	queues   queues
}

// rules are those of one config.
type rules struct {
	anonymous, kubernetes bool
	tokens                *tokens
}

// New makes no request.
func New(opts Options) *Gate {
	g := &Gate{opts: opts, reviewer: sync.OnceValues(func() (*reviewer, error) { return newReviewer(opts.Connect) })}
	g.queues.byKey = map[queueKey]*queue{}
	g.open.closed, g.open.close = context.WithCancel(context.Background())
	g.Configure(&config.API{})
	return g
}

// Configure takes effect at once, also for the callers that are in already.
func (g *Gate) Configure(api *config.API) {
	g.rules.Store(&rules{anonymous: api.Anonymous, kubernetes: api.Kubernetes, tokens: &tokens{settings: api.Tokens, log: g.opts.Log}})
}

// BearerToken returns the token in the value of an Authorization header, or "".
func BearerToken(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Caller has shown a valid token, or needs none.
type Caller struct {
	// Name is that of the token, or of the cluster's user.
	Name      string
	Anonymous bool

	gate  *Gate
	token string
	// namespaces and canWrite are those of a token in the config. user is set instead for one of the cluster.
	namespaces config.Patterns
	canWrite   bool
	user       *user
}

// Key is the same for callers that have the same token, and so the same scope.
func (c *Caller) Key() [sha256.Size]byte { return sha256.Sum256([]byte(c.token)) }

// Authenticate takes the token from a header or a cookie, or "" if there is none.
func (g *Gate) Authenticate(ctx context.Context, token string) (*Caller, error) {
	rules := g.rules.Load()
	if rules.anonymous {
		return &Caller{Name: "anonymous", Anonymous: true, gate: g, token: token, namespaces: config.Patterns{everyNamespace}}, nil
	}
	if token == "" {
		return nil, ErrUnauthenticated
	}
	setting := rules.tokens.find(token)
	if setting != nil {
		return &Caller{Name: setting.Name, gate: g, token: token, namespaces: setting.Namespaces, canWrite: setting.Write}, nil
	}
	if !rules.kubernetes {
		return nil, ErrUnauthenticated
	}
	reviewer, err := g.reviewer()
	if err != nil {
		return nil, err
	}
	user, err := reviewer.userOf(ctx, token)
	if err != nil {
		return nil, err
	}
	return &Caller{Name: user.Username, gate: g, token: token, user: user}, nil
}
