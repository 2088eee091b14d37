package detect

import (
	"time"

	"github.com/jobherald/jobherald/config"
)

// Promise returns the CronJob's jobherald/success-within, if that is valid.
func (c *CronJob) Promise() (within time.Duration, isSet bool) {
	effective := c.effective()
	return effective.SuccessWithinOr(&config.Watch{})
}

// WasDue reports whether count or more runs were due from since to now. A CronJob that names no time zone is taken to be in UTC.
func (c *CronJob) WasDue(count int, since, now time.Time) bool {
	times, _ := parseSchedule(c.ScheduleSpec, "UTC", now)
	for range count {
		since = times.Next(since, time.Time{})
		if since.IsZero() || since.After(now) {
			return false
		}
	}
	return true
}
