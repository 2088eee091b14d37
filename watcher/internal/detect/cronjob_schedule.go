package detect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// schedule is the times at which a CronJob is due, by the CronJob controller's own parser.
type schedule struct {
	parsed  cron.Schedule // nil if there is a problem
	problem string
}

func (d *CronJobDetector) scheduleOf(given state.ScheduleSpec, now time.Time) schedule {
	result := parseSchedule(given, d.settings.TimeZone, now)
	if times, hasZone := result.parsed.(*cron.SpecSchedule); hasZone {
		name := times.Location.String()
		times.Location = cmp.Or(d.zones[name], times.Location)
		d.zones[name] = times.Location
	}
	return result
}

func parseSchedule(given state.ScheduleSpec, defaultZone string, now time.Time) (result schedule) {
	defer func() {
		if cause := recover(); cause != nil { // as the parser does for "TZ=UTC"
			result = schedule{problem: fmt.Sprint("it cannot be parsed: ", cause)}
		}
	}()
	spec := given.Schedule
	if !strings.Contains(spec, "TZ") { // older objects may still name their zone this way
		spec = "TZ=" + cmp.Or(given.TimeZone, defaultZone) + " " + spec
	}
	times, err := cron.ParseStandard(spec)
	switch {
	case err != nil:
		return schedule{problem: "it cannot be parsed: " + err.Error()}
	case times.Next(now).IsZero():
		return schedule{problem: "it never fires"}
	}
	return schedule{parsed: times}
}

// next returns the first run after both times, or the zero time. An @every schedule counts from last.
func (s schedule) next(last, since time.Time) time.Time {
	switch times := s.parsed.(type) {
	case nil:
		return time.Time{}
	case cron.ConstantDelaySchedule:
		passed := max(since.Sub(last), 0) / times.Delay
		return last.Add((passed + 1) * times.Delay)
	default:
		return times.Next(later(last, since)).UTC()
	}
}
