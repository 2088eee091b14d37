package annotations

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/config"
)

// SeriesName is the value of jobherald/series, or empty if that is not valid. It goes into URLs and labels, so it must fit a label.
func (a *Effective) SeriesName() string {
	if a.Series == "" || len(validation.IsValidLabelValue(a.Series)) > 0 {
		return ""
	}
	return a.Series
}

// SuccessWithinOr is how long a CronJob may go without a success, or zero, and whether an annotation says so.
func (a *Effective) SuccessWithinOr(settings *config.Watch) (within time.Duration, isSet bool) {
	_, isSet = durationSet(a.SuccessWithin)
	return durationOr(a.SuccessWithin, settings.SuccessWithin), isSet
}

// StartWithinOr is how long the Job may wait for its first start, or zero.
func (a *Effective) StartWithinOr(settings *config.Watch) time.Duration {
	return durationOr(a.StartWithin, settings.StartWithin)
}

// ExpectedDurationSet returns jobherald/expected-duration, if it is valid.
func (a *Effective) ExpectedDurationSet() (time.Duration, bool) {
	return durationSet(a.ExpectedDuration)
}

// MinDurationSet returns jobherald/min-duration, if it is valid.
func (a *Effective) MinDurationSet() (time.Duration, bool) { return durationSet(a.MinDuration) }

func durationSet(text string) (duration time.Duration, isSet bool) {
	duration = durationOr(text, -1)
	return max(duration, 0), duration >= 0
}

// OutsideCronJob is for the annotation that has no effect on a Job that no CronJob made.
const OutsideCronJob = Prefix + "success-within has no effect on a Job that is not a CronJob's run"
