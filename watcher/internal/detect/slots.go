package detect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// slots are the times at which a CronJob is due, by the CronJob controller's own parser.
type slots struct {
	schedule cron.Schedule // nil if there is a problem
	problem  string
}

func parseSlots(timetable Timetable, defaultZone string, now time.Time) (parsed slots) {
	defer func() {
		if cause := recover(); cause != nil { // as the parser does for "TZ=UTC"
			parsed = slots{problem: fmt.Sprint("it cannot be parsed: ", cause)}
		}
	}()
	spec := timetable.Schedule
	if !strings.Contains(spec, "TZ") { // older objects may still name their zone this way
		spec = "TZ=" + cmp.Or(timetable.TimeZone, defaultZone) + " " + spec
	}
	schedule, err := cron.ParseStandard(spec)
	switch {
	case err != nil:
		return slots{problem: "it cannot be parsed: " + err.Error()}
	case schedule.Next(now).IsZero():
		return slots{problem: "it never fires"}
	}
	return slots{schedule: schedule}
}

// next returns the first slot after both times, or the zero time. An @every schedule counts from last.
func (s slots) next(last, since time.Time) time.Time {
	switch schedule := s.schedule.(type) {
	case nil:
		return time.Time{}
	case cron.ConstantDelaySchedule:
		passed := max(since.Sub(last), 0) / schedule.Delay
		return last.Add((passed + 1) * schedule.Delay)
	default:
		return schedule.Next(later(last, since)).UTC()
	}
}
