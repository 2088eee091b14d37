package route

import (
	"bytes"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
)

// CoversNamespace reports whether match.namespaces lets the sink know of the namespace.
func (r *Route) CoversNamespace(namespace string) bool {
	return len(r.Match.Namespaces) == 0 || r.Match.Namespaces.Match(namespace)
}

// MatchesByEvent reports whether the sink's match asks about what only an event has, such as labels.
func (r *Route) MatchesByEvent() bool { return r.Match.Selector != "" || !r.Match.Expr.IsZero() }

// MatchesStatus reports whether the status shows that the sink's match covers its series.
func (r *Route) MatchesStatus(status *event.Status) bool {
	if !r.MatchesByEvent() {
		return r.CoversNamespace(status.Namespace)
	}
	return status.Trouble != nil && r.Matches(status.Trouble)
}

// Takes reports whether e passes the sink's filters. An expression that fails lets it pass, as it does an event.
func (r *Route) Takes(e *event.Event) bool {
	whyNot, _ := r.Filter(e)
	return whyNot == ""
}

// FiltersLike reports whether both routes have the same events and match.
func (r *Route) FiltersLike(other *Route) bool {
	expr, _ := r.Match.Expr.MarshalText() // it never fails
	otherExpr, _ := other.Match.Expr.MarshalText()
	return slices.Equal(r.Events, other.Events) && slices.Equal(r.Match.Namespaces, other.Match.Namespaces) &&
		r.Match.Selector == other.Match.Selector && bytes.Equal(expr, otherExpr)
}
