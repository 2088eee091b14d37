package evaluator

import (
	"maps"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/rules"
)

const namespaceRetention = time.Hour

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
	isDone := map[string]bool{}
	for _, uid := range waiting {
		if !isDone[uid] {
			isDone[uid] = true
			e.review(&out, uid, now)
		}
	}
	return out
}
