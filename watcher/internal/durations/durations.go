// Package durations learns how long the runs of a series usually take, and which durations are far from that.
// It does no I/O and reads no clock.
package durations

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	minRuns = 10
	maxRuns = 40
	// One in this many runs, at each end, is passed over as an outlier. A weekly run of a daily series is more common than that.
	outlierEvery = 12

	// A run is unusual only if it is this many times slower or quicker than the median.
	slowFactor, fastFactor = 3, 5
	// It must also differ by this much, because scheduling and image pulls alone take that long.
	slowMargin, fastMargin = time.Minute, 30 * time.Second
	// A series that varies gets more room: the ratio of its extreme to its median, to this power.
	spreadPower = 4
	// That room ends at this many times the extreme, so that a run that hangs is still found.
	maxBeyondExtreme = 20
	// weekRoom is the factor allowed beyond what was common at some time in the last week or two.
	weekRoom = 2

	week = 7 * 24 * time.Hour
)

// Usual is what has been learned. The zero value knows nothing, and finds no duration unusual.
type Usual struct {
	Median time.Duration
	// Shortest and Longest bound the durations that are not unusual.
	Shortest, Longest time.Duration
}

// IsKnown reports whether the series has had enough runs.
func (u Usual) IsKnown() bool { return u.Longest > 0 }

// Add returns the summary with one more successful run. It leaves before alone, which is nil at first.
func Add(before *state.Durations, took time.Duration, endedAt time.Time) *state.Durations {
	var next state.Durations
	if before != nil {
		next = *before
	}
	kept := next.Latest[max(len(next.Latest)+1-maxRuns, 0):]
	// At least a second, so that every ratio is finite.
	next.Latest = append(slices.Clone(kept), uint32(min(max(took/time.Second, 1), math.MaxInt32)))
	if len(next.Latest) < minRuns {
		return &next
	}
	if endedAt.Sub(next.WeekStart) >= week {
		next.WeekStart, next.LastWeek, next.ThisWeek = endedAt, next.ThisWeek, state.Quartiles{}
	}
	sorted := slices.Sorted(slices.Values(next.Latest))
	quarter := len(sorted) / 4
	next.ThisWeek = widest(state.Quartiles{Lower: sorted[quarter], Upper: sorted[len(sorted)-1-quarter]}, next.ThisWeek)
	return &next
}

// widest takes a zero other for none.
func widest(q, other state.Quartiles) state.Quartiles {
	return state.Quartiles{Lower: min(q.Lower, cmp.Or(other.Lower, q.Lower)), Upper: max(q.Upper, other.Upper)}
}

// UsualOf works out what is usual from a summary, which may be nil.
func UsualOf(summary *state.Durations) Usual {
	if summary == nil || len(summary.Latest) < minRuns {
		return Usual{}
	}
	sorted := slices.Clone(summary.Latest)
	slices.Sort(sorted)
	outliers := len(sorted) / outlierEvery
	low, median, high := float64(sorted[outliers]), float64(sorted[len(sorted)/2]), float64(sorted[len(sorted)-1-outliers])
	// The latest runs of a frequent series span less than a week, and do not show that its weekends differ.
	weeks := widest(summary.ThisWeek, summary.LastWeek)
	return Usual{
		Median:   seconds(median),
		Shortest: seconds(min(median/max(fastFactor, room(median/low)), median-fastMargin.Seconds(), float64(weeks.Lower)/weekRoom)),
		Longest:  seconds(max(median*max(slowFactor, room(high/median)), median+slowMargin.Seconds(), float64(weeks.Upper)*weekRoom)),
	}
}

// room is how many times further from the median a run may be, where the extreme is spread times further.
func room(spread float64) float64 { return min(math.Pow(spread, spreadPower), spread*maxBeyondExtreme) }

func seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Second
}
