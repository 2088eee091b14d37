package roster

import (
	"maps"
	"slices"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Rescope returns a copy of the state with scope in force. What it adds starts from a silent baseline, and what it no longer watches is forgotten.
func Rescope(before *state.State, scope *state.Scope) state.State {
	next := before.Clone() // which also makes the maps that a first start lacks
	next.Scope, next.Cursors = scope, map[string]state.Cursor{}
	for _, namespace := range scope.Watches() {
		next.Cursors[namespace] = cursorFor(before, namespace, scope)
	}
	unwatched := func(namespace string) bool {
		_, own := next.Cursors[namespace]
		_, all := next.Cursors[""]
		return !own && !all
	}
	maps.DeleteFunc(next.Jobs, func(_ string, e *state.TrackedJob) bool { return unwatched(e.Job.Namespace) })
	maps.DeleteFunc(next.Pods, func(_ string, w *state.PodSummary) bool { return unwatched(w.Namespace) })
	maps.DeleteFunc(next.Finished, func(_ string, f state.Finished) bool { return unwatched(f.Namespace) })
	maps.DeleteFunc(next.CronJobs, func(_ string, c state.CronJob) bool { return unwatched(c.Namespace) })
	maps.DeleteFunc(next.Series, func(_ string, s state.Series) bool { return unwatched(s.Namespace) })
	return next
}

func cursorFor(before *state.State, namespace string, scope *state.Scope) state.Cursor {
	cursor, found := before.Cursors[namespace]
	if !found {
		cursor, found = before.Cursors[""] // versions are cluster-wide, so a narrower watch can resume from it
	}
	switch {
	case found && before.Scope.Equals(scope):
		return cursor
	case found:
		cursor.Earlier = append(slices.Clone(cursor.Earlier), state.EarlierScope{Scope: before.Scope})
		return cursor
	case namespace == "":
		return mergedCursor(before)
	}
	return state.Cursor{Earlier: []state.EarlierScope{{}}}
}

// mergedCursor replaces the watches on single namespaces. They stopped at different versions, so it starts with a list.
func mergedCursor(before *state.State) state.Cursor {
	var merged state.Cursor
	var listed []string
	for namespace, cursor := range before.Cursors {
		if cursor.Version != "" {
			listed = append(listed, namespace)
			merged.Newest = clock.Later(merged.Newest, cursor.Newest)
		}
	}
	merged.Earlier = []state.EarlierScope{{}}
	if len(listed) > 0 && before.Scope != nil {
		earlier := *before.Scope
		earlier.Namespaces = slices.Sorted(slices.Values(listed))
		merged.Earlier[0].Scope = &earlier
	}
	return merged
}
