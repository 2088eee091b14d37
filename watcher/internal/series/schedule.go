package series

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// parseSchedule returns the zero Schedule with a problem.
func parseSchedule(given state.ScheduleSpec, defaultZone string, now time.Time) (_ schedule.Schedule, problem string) {
	times, err := schedule.Parse(given.Schedule, cmp.Or(given.TimeZone, defaultZone))
	switch {
	case err != nil:
		return schedule.Schedule{}, "it cannot be parsed: " + err.Error()
	case times.Next(now, now).IsZero():
		return schedule.Schedule{}, "it never fires"
	}
	return times, ""
}

// WasDue reports whether count or more runs were due from since to now. A CronJob that names no time zone is taken to be in UTC.
func WasDue(spec state.ScheduleSpec, count int, since, now time.Time) bool {
	times, _ := parseSchedule(spec, "UTC", now)
	for range count {
		since = times.Next(since, time.Time{})
		if since.IsZero() || since.After(now) {
			return false
		}
	}
	return true
}
