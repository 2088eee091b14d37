package evaluator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
)

const (
	namespaceRetention = time.Hour
	// So many of the namespaces whose deletion no watch would show are looked up so often.
	maxAbandonedLookups, namespaceInterval = 100, 30 * time.Second
	// maxClockSkew is how far the leader's clock may be behind the API server's.
	maxClockSkew = time.Minute
)

// namespaces holds, by name, the last lookup of each namespace.
type namespaces map[string]namespaceLookup

type namespaceLookup struct {
	rules.Namespace
	// waiting holds the UIDs of the Jobs and CronJobs that wait for the lookup that is under way.
	waiting []string
}

// ask has the rules about uid run again after a lookup, and puts one out unless it is under way.
func (n namespaces) ask(out *Output, name, uid string) {
	lookup := n[name]
	if len(lookup.waiting) == 0 {
		out.Namespaces = append(out.Namespaces, name)
	}
	lookup.waiting = append(lookup.waiting, uid)
	n[name] = lookup
}

// ObserveNamespace takes the answer to a lookup, and runs the rules that have waited for it.
func (e *Evaluator) ObserveNamespace(name string, answer rules.Namespace, now time.Time) (out Output) {
	waiting := e.namespaces[name].waiting
	maps.DeleteFunc(e.namespaces, func(_ string, n namespaceLookup) bool {
		return len(n.waiting) == 0 && now.Sub(n.CheckedAt) > namespaceRetention
	})
	answer.CheckedAt = now
	e.namespaces[name] = namespaceLookup{Namespace: answer}
	if e.board != nil {
		e.endWithNamespace(&out, name, answer, now)
	}
	isDone := map[string]bool{}
	for _, uid := range waiting {
		if !isDone[uid] {
			isDone[uid] = true
			e.review(&out, uid, now)
		}
	}
	e.checkCatchUp(&out, now)
	return out
}

// endWithNamespace ends the alerts and promises of a namespace that has been deleted, also if another has since taken its name.
func (e *Evaluator) endWithNamespace(out *Output, name string, answer rules.Namespace, now time.Time) {
	until := answer.CreatedAt.Add(-maxClockSkew)
	if answer.IsDeleted {
		until = now.Add(maxClockSkew)
	}
	e.board.EndNamespace(name, until)
	e.retire(out, now, func(promise series.Promise) bool {
		return promise.Series.Namespace == name && (answer.IsDeleted || promise.DeletedAt.Before(answer.CreatedAt))
	})
	e.commit(out, nil, now)
}

// lookUpAbandoned asks whether the namespaces are still there in which only an alert is left of something.
func (e *Evaluator) lookUpAbandoned(out *Output, now time.Time) {
	names := slices.SortedFunc(maps.Keys(e.board.Abandoned()), func(a, b string) int {
		return cmp.Or(e.namespaces[a].CheckedAt.Compare(e.namespaces[b].CheckedAt), cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), maxAbandonedLookups)] {
		e.namespaces.ask(out, name, "")
	}
	if len(names) > 0 {
		e.timers.set(namespacesTimer, now.Add(namespaceInterval))
	}
}
