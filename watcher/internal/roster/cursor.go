package roster

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// lateCreation is how far a Job's creation time may lag behind that of Jobs stored before it,
// through slow admission or skew between API servers.
const lateCreation = time.Minute

// Cursor returns how far a watch has come.
func (r *Roster) Cursor(watch string) state.Cursor { return r.cursors[watch] }

// Cursors returns those of all watches.
func (r *Roster) Cursors() map[string]state.Cursor { return maps.Clone(r.cursors) }

// WatchOn names the watch that shows the runs of a kind in namespace.
func (r *Roster) WatchOn(kind, namespace string) string {
	if _, own := r.cursors[namespace]; !own {
		namespace = ""
	}
	return state.WatchOn(kind, namespace)
}

// WatchOf names the watch that shows a run.
func (r *Roster) WatchOf(job *state.Job) string { return r.WatchOn(job.Kind(), job.Namespace) }

// Reset is for a watch whose kind the cluster does not have. Whatever a later list shows is news.
func (r *Roster) Reset(watch string) {
	r.cursors[watch] = state.Cursor{Digest: r.cursors[watch].Digest}
}

// Advance moves a watch on Jobs to version, at which it showed a Job that was created at this time.
// It reports whether that is the newest so far, so that fewer Jobs are recent.
func (r *Roster) Advance(watch, version string, created time.Time) (isNewest bool) {
	cursor := r.cursors[watch]
	cursor.Version = version
	cursor.Earlier = slices.DeleteFunc(slices.Clone(cursor.Earlier), func(e state.EarlierScope) bool { return e.Until != "" && !isAfter(e.Until, version) })
	if isNewest = created.After(cursor.Newest); isNewest {
		cursor.Newest = created
		maps.DeleteFunc(r.finished, func(_ string, f state.Finished) bool {
			return state.Shows(watch, f.Kind, f.Namespace) && !isRecent(cursor, f.CreatedAt) && !f.IsLasting()
		})
	}
	r.cursors[watch] = cursor
	return isNewest
}

// AdvancePods moves a watch on Pods to version.
func (r *Roster) AdvancePods(watch, version string) {
	cursor := r.cursors[watch]
	cursor.Pods = version
	r.cursors[watch] = cursor
}

// DateScopeChange dates a change of scope by the server's present version, and reports whether there was one to date.
func (r *Roster) DateScopeChange(watch, present string) (dated bool) {
	cursor := r.cursors[watch]
	cursor.Earlier = slices.Clone(cursor.Earlier)
	for i := range cursor.Earlier {
		if cursor.Earlier[i].Until == "" {
			cursor.Earlier[i].Until, dated = present, true
		}
	}
	r.cursors[watch] = cursor
	return dated
}

// IsRecent reports whether a Job that was created at this time is so new that the watch may have yet to show it.
func (r *Roster) IsRecent(watch string, created time.Time) bool {
	return isRecent(r.cursors[watch], created)
}

func isRecent(c state.Cursor, created time.Time) bool {
	return created.After(c.Newest.Add(-lateCreation))
}

// PredatesScope reports whether this version of the Job came before it was to be reported. A Job that is known
// before the first list has been salvaged from a lost state, and so its changes are news.
func (r *Roster) PredatesScope(job *state.Job, isKnown bool) bool {
	cursor := r.cursors[r.WatchOf(job)]
	isSalvaged := isKnown && !hasPast(cursor)
	return wasOutOfScope(cursor, job) && !isSalvaged
}

// hasPast reports whether the watch goes on from an earlier one.
func hasPast(c state.Cursor) bool {
	isFirstStart := slices.ContainsFunc(c.Earlier, func(e state.EarlierScope) bool { return e.Scope == nil })
	return (c.Version != "" || len(c.Earlier) > 0) && !isFirstStart
}

func wasOutOfScope(c state.Cursor, job *state.Job) bool {
	return slices.ContainsFunc(c.Earlier, func(e state.EarlierScope) bool {
		wasInForce := e.Until == "" || !isAfter(job.Version, e.Until)
		return wasInForce && !e.Scope.Covers(job.Namespace, job.Labels)
	})
}

func isAfter(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order > 0
}

// IsToCome reports whether the watch has yet to give the verdict of a Job that has ended at this version.
func (r *Roster) IsToCome(watch, uid, version string) bool {
	return r.jobs[uid] != nil || isAfter(version, r.cursors[watch].Version)
}
