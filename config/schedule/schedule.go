// Package schedule reads a cron schedule with the CronJob controller's own parser.
package schedule

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/jobherald/jobherald/config/clock"
)

// Schedule is the times at which something is due. The zero Schedule never is.
type Schedule struct{ times cron.Schedule }

// zones maps a name to its *time.Location, which spares each Schedule a copy of some kilobytes.
var zones sync.Map

// Separator joins several schedules into one, which is due whenever any of them is.
const Separator = "; "

type anyOf []cron.Schedule

func (all anyOf) Next(after time.Time) (next time.Time) {
	for _, times := range all {
		next = clock.EarlierSet(next, times.Next(after))
	}
	return next
}

// Parse reads spec in the time zone of that name, or in UTC for "". Older CronJobs may name another zone in spec itself.
func Parse(spec, zone string) (Schedule, error) {
	var all anyOf
	for one := range strings.SplitSeq(spec, Separator) {
		times, err := parseOne(one, zone)
		if err != nil {
			return Schedule{}, err
		}
		all = append(all, times)
	}
	if len(all) == 1 {
		return Schedule{all[0]}, nil
	}
	return Schedule{all}, nil
}

func parseOne(spec, zone string) (_ cron.Schedule, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the parser panics at a zone with no schedule after it
			err = fmt.Errorf("%v", cause)
		}
	}()
	if !strings.Contains(spec, "TZ") {
		spec = "TZ=" + zone + " " + spec
	}
	times, err := cron.ParseStandard(spec)
	if fixed, hasZone := times.(*cron.SpecSchedule); hasZone {
		shared, _ := zones.LoadOrStore(fixed.Location.String(), fixed.Location)
		fixed.Location = shared.(*time.Location)
	}
	return times, err
}

// Next returns the first due time after both the last run and since, or the zero time. An interval counts from last.
func (s Schedule) Next(last, since time.Time) time.Time {
	switch times := s.times.(type) {
	case nil:
		return time.Time{}
	case cron.ConstantDelaySchedule:
		passed := max(since.Sub(last), 0) / times.Delay
		return last.Add((passed + 1) * times.Delay)
	default:
		return times.Next(clock.Later(last, since)).UTC()
	}
}
