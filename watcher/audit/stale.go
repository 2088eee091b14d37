package audit

import (
	"cmp"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// A CronJob that promises nothing is stale after this many runs were due, and at least this long: a frequent one may take several periods.
const (
	stalePeriods = 5
	minStaleAge  = time.Hour
)

// checkStaleness finds one that is suspended, or has long had no success.
func checkStaleness(cronJob *batchv1.CronJob, now time.Time) []Finding {
	trimmed := workload.FromCronJob(cronJob)
	within, isAnnotated := series.PromiseOf(&trimmed.CronJob, &config.Watch{})
	isRetired := isAnnotated && within == 0
	if isRetired || cronJob.DeletionTimestamp != nil {
		return nil
	}
	message := "it has never succeeded"
	if !trimmed.SucceededAt.IsZero() {
		message = "it last succeeded at " + trimmed.SucceededAt.Format(time.RFC3339)
	}
	found := about(cronJob, "cronjob", Stale, message)
	found.Since = cmp.Or(trimmed.SucceededAt, found.Since)
	age := now.Sub(found.Since)
	switch {
	case trimmed.Suspended:
		found.Reason, found.Message = "Suspended", "it is suspended, and "+message
		found.Hint = "If it is meant to stay suspended, annotate it with jobherald/success-within=0s."
		return []Finding{found.fixedByPatch(`{"spec":{"suspend":false}}`)}
	case within > 0 && age > within:
		found.Message += fmt.Sprintf(", and is to succeed within %s", within)
	case within == 0 && age > minStaleAge && series.WasDue(trimmed.ScheduleSpec, stalePeriods, found.Since, now):
		found.Message += fmt.Sprintf(", and %d or more runs have been due", stalePeriods)
	default:
		return nil
	}
	found.Reason, found.Hint = "NoSuccess", "No one command fixes this. Its Events and its latest Job say what goes wrong."
	return []Finding{found.fixedBy("describe")}
}
