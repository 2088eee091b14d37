package ledger

import "github.com/jobherald/jobherald/watcher/internal/state"

// migrateFormat2 makes up for what the records of format 2 lack. It goes by the records and not by the head's format,
// because a leader rewrites the head before it has read the Jobs again, and may stop between the two.
func migrateFormat2(saved *state.State) {
	for _, entry := range saved.Jobs {
		// The API server gives each Job a backoffLimit. A record without one also lacks its init containers and some annotations.
		if entry.Job.BackoffLimit == nil {
			markForRereading(saved.Cursors, entry.Job.Namespace)
		}
	}
	for uid, summary := range saved.Pods {
		// Format 2 does not say whether the last Pod succeeded. To take it that it did can only delay a report of a crash loop.
		if lacksEnding := summary.Streak == nil && summary.MovedAt.IsZero(); lacksEnding && !summary.FinishedAt.IsZero() {
			migrated := *summary
			migrated.Streak = &state.Streak{SucceededAt: summary.FinishedAt}
			saved.Pods[uid] = &migrated
		}
	}
}

func markForRereading(cursors map[string]state.Cursor, namespace string) {
	for _, watch := range [...]string{namespace, ""} {
		if cursor, found := cursors[watch]; found {
			cursor.Reread = true
			cursors[watch] = cursor
		}
	}
}
