package sinks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// route is a configured sink, and the rule for which events it gets. It never changes.
type route struct {
	config.Sink
	selector labels.Selector
	*instance
}

// instance is a sink at work. It outlasts a reload that leaves its settings alone.
type instance struct {
	sink     Sink
	kind     string
	block    *config.Block
	parallel int

	// Each is nil if the sink lacks the ability.
	addresser ability.Addresser
	follower  ability.Follower
	batcher   ability.Batcher

	attempts    sync.WaitGroup
	maintenance sync.WaitGroup
	maintained  atomic.Bool
	// retired ends once a reload has replaced the sink and its last attempt is over.
	retired context.Context
	retire  context.CancelFunc
}

func newRoute(cfg *config.Sink, kind Kind, sink *instance) *route {
	if len(cfg.Events) == 0 {
		cfg.Events = kind.DefaultEvents
	}
	if len(cfg.Events) == 0 {
		cfg.Events = event.Types()
	}
	selector, _ := labels.Parse(cfg.Match.Selector) // config reports a bad one, and the route is not used
	return &route{Sink: *cfg, selector: selector, instance: sink}
}

func newInstance(cfg *config.Sink, kind Kind, opts Options) *instance {
	sink := kind.New(Setup{Block: cfg.Block, RetryFor: cfg.RetryFor, Log: opts.Log.With("sink", cfg.Name), Stdout: opts.Stdout})
	in := &instance{sink: sink, kind: kind.Name, block: cfg.Block, parallel: max(kind.Parallel, 1)}
	in.addresser, _ = sink.(ability.Addresser)
	in.follower, _ = sink.(ability.Follower)
	in.batcher, _ = sink.(ability.Batcher)
	in.retired, in.retire = context.WithCancel(context.Background())
	return in
}

// filter returns why the sink's settings leave e out, or "" if they do not.
func (r *route) filter(e *event.Event) (whyNot string, err error) {
	switch {
	case !slices.Contains(r.Events, e.Type):
		return "its events do not list this type", nil
	case len(r.Match.Namespaces) > 0 && !r.Match.Namespaces.Match(ability.Namespace(e.Data)):
		return "match.namespaces does not cover the namespace", nil
	case !r.selector.Matches(labels.Set(ability.Labels(e.Data))):
		return "match.selector does not fit the labels", nil
	}
	holds, err := r.Match.Expr.Holds(e)
	if err == nil && !holds {
		return "match.expr is false", nil
	}
	return "", err
}

func (r *route) follows(eventType event.Type) bool {
	return r.follower != nil && r.follower.Follows(eventType)
}

func (r *route) address(letter ability.Letter) (ability.Address, error) {
	if r.addresser == nil {
		return ability.Address{}, nil
	}
	return r.addresser.Address(letter)
}

// addressOf is for a saved event. One that the sink no longer has an address for is turned down when it is sent.
func (r *route) addressOf(it *item) (address ability.Address) {
	if r == nil || r.addresser == nil {
		return address
	}
	if letter, err := it.letter(); err == nil {
		address, _ = r.address(letter)
	}
	return address
}
