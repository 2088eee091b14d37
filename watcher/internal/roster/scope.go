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
		cursor := cursorFor(before, "", namespace, scope)
		for _, kind := range scope.Kinds {
			own := cursorFor(before, kind.Name, namespace, scope)
			if own.Digest != kind.Digest && kind.HasPods { // only a list shows the Pods that have come to matter
				cursor.Pods = ""
			}
			if own.Version == "" {
				own.Digest = kind.Digest
			}
			own.Reread = own.Digest != kind.Digest
			next.Cursors[state.WatchOn(kind.Name, namespace)] = own
		}
		next.Cursors[namespace] = cursor
	}
	unwatched := func(kind, namespace string) bool {
		_, own := next.Cursors[state.WatchOn(kind, namespace)]
		_, all := next.Cursors[state.WatchOn(kind, "")]
		return !own && !all
	}
	maps.DeleteFunc(next.Jobs, func(_ string, e *state.TrackedJob) bool { return unwatched(e.Job.Kind(), e.Job.Namespace) })
	maps.DeleteFunc(next.Pods, func(_ string, w *state.PodSummary) bool { return unwatched(w.Kind, w.Namespace) })
	maps.DeleteFunc(next.Finished, func(_ string, f state.Finished) bool { return unwatched(f.Kind, f.Namespace) })
	maps.DeleteFunc(next.CronJobs, func(_ string, c state.CronJob) bool {
		kind, _ := scope.Kind(c.RunKind)
		return unwatched(c.RunKind, c.Namespace) || kind.Schedule != string(c.SeriesKind())
	})
	maps.DeleteFunc(next.Series, func(_ string, s state.Series) bool { return unwatched("", s.Namespace) })
	return next
}

func cursorFor(before *state.State, kind, namespace string, scope *state.Scope) state.Cursor {
	cursor, found := before.Cursors[state.WatchOn(kind, namespace)]
	if !found {
		cursor, found = before.Cursors[state.WatchOn(kind, "")] // versions are cluster-wide, so a narrower watch can resume from it
	}
	switch {
	case found && before.Scope.Equals(scope):
		return cursor
	case found:
		cursor.Earlier = append(slices.Clone(cursor.Earlier), state.EarlierScope{Scope: before.Scope})
		return cursor
	case namespace == "":
		return mergedCursor(before, kind)
	}
	return state.Cursor{Earlier: []state.EarlierScope{{}}}
}

// mergedCursor replaces the watches on single namespaces. They stopped at different versions, so it starts with a list.
func mergedCursor(before *state.State, kind string) state.Cursor {
	var merged state.Cursor
	var listed []string
	for watch, cursor := range before.Cursors {
		if watched, namespace := state.SplitWatch(watch); watched == kind && cursor.Version != "" {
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
