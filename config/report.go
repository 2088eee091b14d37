package config

import (
	"time"

	"github.com/jobherald/jobherald/config/schedule"
)

// Report says when a sink for people is sent a report.
type Report struct {
	Schedule string `yaml:"schedule"`
	TimeZone string `yaml:"timeZone"`

	times schedule.Schedule
	zone  *time.Location
}

// Next returns when the first report after this time is due.
func (r *Report) Next(after time.Time) time.Time { return r.times.Next(time.Time{}, after) }

// Location is the zone in which a report gives its times.
func (r *Report) Location() *time.Location { return r.zone }

func loadReport(sink *section) *Report {
	if sink.find("report") == nil {
		return nil
	}
	entry, report := sink.child("report"), &Report{TimeZone: defaultTimeZone}
	entry.decode(report)
	if report.Schedule == "" {
		entry.errorf("schedule", `must say when the report is due, such as "0 8 * * 1-5"`)
	}
	report.times = parseSchedule(entry, report.Schedule, report.TimeZone)
	report.zone, _ = time.LoadLocation(report.TimeZone) // parseSchedule refuses an unknown one
	return report
}
