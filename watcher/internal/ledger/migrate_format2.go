package ledger

import "github.com/jobherald/jobherald/watcher/internal/state"

// migrateFormat2 makes up for what the records of format 2 lack. It goes by the records and not by the head's format,
// because a leader rewrites the head before it has read the Jobs again, and may stop between the two.
func migrateFormat2(saved *state.State) {
	for uid, entry := range saved.Jobs {
		// The API server gives each Job a backoffLimit. A record without one also lacks its init containers and some annotations.
		if entry.Job.BackoffLimit != nil || entry.Job.Workload != nil {
			continue
		}
		markForRereading(saved.Cursors, entry.Job.Namespace)
		if summary := saved.Pods[uid]; summary != nil {
			saved.Pods[uid] = withStreak(summary)
		}
	}
}

// withStreak takes it that the last Pod succeeded, which format 2 does not say. That can only delay a report of a crash loop.
func withStreak(summary *state.PodSummary) *state.PodSummary {
	isKnown := summary.Streak != nil || !summary.MovedAt.IsZero()
	if isKnown || summary.FinishedAt.IsZero() {
		return summary
	}
	migrated := *summary
	migrated.Streak = &state.Streak{SucceededAt: summary.FinishedAt}
	return &migrated
}

func markForRereading(cursors map[string]state.Cursor, namespace string) {
	for _, watch := range [...]string{namespace, ""} {
		if cursor, found := cursors[watch]; found {
			cursor.Reread = true
			cursors[watch] = cursor
		}
	}
}
