package auth

import (
	"context"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const everyNamespace = "*"

// Scope returns what the caller may read now, which a reload or a change of roles may have changed since it came in.
// A request that is about one namespace names it, and then the scope may leave out the others.
func (c *Caller) Scope(ctx context.Context, namespace string) (store.Scope, error) {
	now, err := c.gate.Authenticate(ctx, c.token)
	switch {
	case err != nil:
		return store.Scope{}, err
	case now.user != nil:
		return now.scopeInCluster(ctx, namespace)
	case !now.hasPatterns() || slices.Contains(now.namespaces, everyNamespace):
		return now.Bounds(), nil
	}
	namespaces, err := now.candidates(ctx, namespace)
	return store.Scope{Namespaces: slices.DeleteFunc(namespaces, func(name string) bool { return !now.namespaces.Match(name) })}, err
}

// Bounds covers all that the caller's scope can come to cover as namespaces appear, and may cover more.
// It is for subscribing and for finding. Show nothing that Scope does not cover.
func (c *Caller) Bounds() store.Scope {
	switch {
	case c.user != nil:
		return store.Scope{Cluster: c.gate.opts.Cluster, AllNamespaces: true, Review: c.review, ReviewKind: c.reviewKind}
	case c.hasPatterns():
		return store.Everything()
	}
	return store.Scope{Namespaces: c.namespaces}
}

// MayWrite reports whether the caller may acknowledge, silence and resolve the alerts of a namespace. An anonymous one never may.
func (c *Caller) MayWrite(ctx context.Context, in store.Namespace) (bool, error) {
	if c.user == nil {
		return c.canWrite && c.namespaces.Match(in.Name), nil
	}
	reviewer, err := c.gate.reviewer()
	if err != nil || in.Cluster != c.gate.opts.Cluster {
		return false, err
	}
	return reviewer.may(ctx, c.user, patchJobs, in.Name)
}

func (c *Caller) hasPatterns() bool {
	return slices.ContainsFunc(c.namespaces, func(name string) bool { return strings.ContainsAny(name, "*?[") })
}

func (c *Caller) scopeInCluster(ctx context.Context, namespace string) (store.Scope, error) {
	reviewer, err := c.gate.reviewer()
	if err != nil {
		return store.Scope{}, err
	}
	scope := c.Bounds()
	scope.AllNamespaces, err = reviewer.may(ctx, c.user, listJobs, "")
	if err != nil || scope.AllNamespaces {
		return scope, err
	}
	namespaces, err := c.candidates(ctx, namespace)
	if err == nil {
		scope.Namespaces, err = reviewer.granted(ctx, c.user, listJobs, namespaces)
	}
	return scope, err
}

// review is a [store.Review].
func (c *Caller) review(ctx context.Context, asked store.Rights, namespaces []string) ([]string, error) {
	reviewer, err := c.gate.reviewer()
	if err != nil {
		return nil, err
	}
	isEverywhere, err := reviewer.may(ctx, c.user, otherRights[asked], "")
	switch {
	case err != nil:
		return nil, err
	case isEverywhere:
		return namespaces, nil
	}
	return reviewer.granted(ctx, c.user, otherRights[asked], namespaces)
}

// reviewKind is a [store.KindReview].
func (c *Caller) reviewKind(ctx context.Context, t config.ObjectType, namespace string) (bool, error) {
	reviewer, err := c.gate.reviewer()
	if err != nil {
		return false, err
	}
	return reviewer.may(ctx, c.user, right{Verb: "list", Group: t.Group, Resource: t.Resource}, namespace)
}

// candidates are the one namespace that is asked about, or else all that have any history, in order.
func (c *Caller) candidates(ctx context.Context, only string) (names []string, err error) {
	if only != "" {
		return []string{only}, nil
	}
	namespaces, err := c.gate.opts.Store.Namespaces(ctx, c.Bounds())
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
