package evaluator

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Fault is an expression of a workload's description that fails on some objects.
type Fault struct {
	Kind string
	// Object is the "namespace/name" of one of them, and Text names the expression and says why.
	Object, Text string
	Count        int
}

// FaultsOf lists those in a saved state, one for each kind and expression.
func FaultsOf(saved state.State) []Fault {
	found := map[string]Fault{}
	add := func(kind, namespace, name, text string) {
		if text == "" || saved.Scope != nil && saved.Scope.Exclude.Match(namespace) {
			return
		}
		expression, _, _ := strings.Cut(text, ":")
		fault, next := found[kind+" "+expression], Fault{Kind: kind, Object: namespace + "/" + name, Text: text}
		if next.Count = fault.Count + 1; fault.Count > 0 && fault.Object < next.Object {
			next.Object, next.Text = fault.Object, fault.Text
		}
		found[kind+" "+expression] = next
	}
	for _, entry := range saved.Jobs {
		add(entry.Job.Kind(), entry.Job.Namespace, entry.Job.Name, entry.Job.Round().Fault)
	}
	for _, mark := range saved.Finished {
		add(mark.Kind, mark.Namespace, mark.Name, mark.Fault)
	}
	for _, c := range saved.CronJobs {
		if c.GoneAt.IsZero() {
			add(state.KindName(c.APIVersion, c.Kind), c.Namespace, c.Name, c.Fault)
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Text, b.Text)) })
}
