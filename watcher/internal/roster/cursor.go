package detect

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func isPassed(e state.EarlierScope, version string) bool {
	return e.Until != "" && !isAfter(e.Until, version)
}

// HasPast reports whether the watch goes on from an earlier one, so that a list is a recovery.
func HasPast(c state.Cursor) bool {
	return (c.Version != "" || len(c.Earlier) > 0) && !slices.ContainsFunc(c.Earlier, func(e state.EarlierScope) bool { return e.Scope == nil })
}

func wasOutOfScope(c state.Cursor, job *state.Job) bool {
	return slices.ContainsFunc(c.Earlier, func(e state.EarlierScope) bool {
		return (e.Until == "" || !isAfter(job.Version, e.Until)) && !e.Scope.Covers(job.Namespace, job.Labels)
	})
}

// isHistory reports whether a change came before the Job was to be reported. A Job that is tracked before
// the first list has been salvaged from a lost state, and so its changes are news.
func isHistory(c state.Cursor, job *state.Job, isTracked bool) bool {
	return wasOutOfScope(c, job) && (!isTracked || HasPast(c))
}

func isAfter(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order > 0
}

// MarkScopeChange dates a change of scope by the server's present version, and reports whether there was one to date.
func (d *JobDetector) MarkScopeChange(namespace, present string) bool {
	cursor, dated := d.State.Cursors[namespace], false
	cursor.Earlier = slices.Clone(cursor.Earlier)
	for i := range cursor.Earlier {
		if cursor.Earlier[i].Until == "" {
			cursor.Earlier[i].Until, dated = present, true
		}
	}
	d.State.Cursors[namespace] = cursor
	return dated
}

// lateCreation is how far a Job's creation time may lag behind that of Jobs stored before it,
// through slow admission or skew between API servers.
const lateCreation = time.Minute

func isRecent(c state.Cursor, created time.Time) bool {
	return created.After(c.Newest.Add(-lateCreation))
}

// rescope returns the state with scope in force. What it adds starts from a silent baseline, and what it no longer watches is forgotten.
func rescope(before *state.State, scope *state.Scope) state.State {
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
