package series

import (
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// lifecycle reports that a CronJob has been suspended, resumed or deleted since it was last seen, by this leader or an earlier one.
// The first sight of one reports nothing.
func lifecycle(before, seen *state.CronJob) outcome {
	switch {
	case before.Name == "" || !before.GoneAt.IsZero():
	case !seen.GoneAt.IsZero():
		return report(finding{Condition: state.Condition{At: seen.GoneAt}, eventType: event.CronJobDeleted, key: "deleted"})
	case seen.Suspended && !before.Suspended:
		return report(finding{eventType: event.CronJobSuspended, key: fmt.Sprintf("suspended-%d", seen.Generation)})
	case !seen.Suspended && before.Suspended:
		return report(finding{eventType: event.CronJobResumed, key: fmt.Sprintf("resumed-%d", seen.Generation)})
	}
	return outcome{}
}
