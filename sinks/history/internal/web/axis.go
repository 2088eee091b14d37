package web

import (
	"slices"
	"strconv"
	"time"
)

// axis is the stretch of time that a plot covers.
type axis struct{ since, until time.Time }

// nextMinute is where an axis that shows the present ends. With a whole minute, the plot stands still between updates.
func (c clock) nextMinute() time.Time { return c.now.Truncate(time.Minute).Add(time.Minute) }

func (a axis) span() time.Duration { return a.until.Sub(a.since) }

func (a axis) overlaps(start, end time.Time) bool { return end.After(a.since) && start.Before(a.until) }

// at is from 0 to 1. A time outside the axis is put at its edge.
func (a axis) at(t time.Time) float64 {
	return min(max(float64(t.Sub(a.since))/float64(max(a.span(), 1)), 0), 1)
}

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) + "%" }

type timeTick struct {
	at            time.Time
	X, Label, URL string
	// IsMinor ones are left out on a narrow screen.
	IsMinor bool
}

var timeSteps = []time.Duration{
	time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 3 * day, 9 * day,
}

// stepFor returns the first of steps of which at most count cover span, or else the last.
func stepFor(steps []time.Duration, span, count time.Duration) time.Duration {
	i := slices.IndexFunc(steps, func(step time.Duration) bool { return step*count >= span })
	if i < 0 {
		return steps[len(steps)-1]
	}
	return steps[i]
}

// ticks fall on round times of the reader's wall clock, also on a day when that is put forward or back.
func (c clock) ticks(a axis) (ticks []timeTick) {
	step := stepFor(timeSteps, a.span(), 12)
	minorEvery := max(int(a.span()/step+3)/4, 1)
	year, month, date := a.since.In(c.zone).Date()
	previous := a.since.Add(-time.Nanosecond)
	for i := 0; ; i++ {
		at := time.Date(year, month, date, 0, i*int(step/time.Minute), 0, 0, c.zone)
		if at.After(a.until) {
			return ticks
		}
		if !at.After(previous) {
			continue
		}
		layout := "15:04"
		isMidnight := at.Hour() == 0 && at.Minute() == 0
		if step >= day || isMidnight {
			layout = "2 Jan"
		}
		ticks = append(ticks, timeTick{at: at, X: percent(a.at(at)), Label: at.Format(layout), IsMinor: i%minorEvery != 0})
		previous = at
	}
}
