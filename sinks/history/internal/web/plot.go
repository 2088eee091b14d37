package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	plotHeight = 220
	// A run that takes more than so many times the 95th percentile is drawn at the top, so that it does not flatten the rest.
	outlierFactor = 4
)

// plot is duration over time. X is a percentage, and Y is in pixels from the top.
type plot struct {
	Height    int
	Durations []durationTick
	Times     []timeTick
	Usual     *usualRange
	Missed    []string
	Marks     []plotMark
	Legend    []look
	Notes     []string
}

type durationTick struct {
	Y     int
	Label string
}

type usualRange struct {
	Top, Height, Median int
	Label               string
}

type plotMark struct {
	mark
	X string
	Y int
}

var durationSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
	10 * time.Minute, 20 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 12 * time.Hour, day, 2 * day, 5 * day, 20 * day,
}

func (v *visit) plotOf(series store.Series, runs []store.RunMark, missed []store.Event, along axis) *plot {
	p := &plot{Height: plotHeight, Times: v.ticks(along), Legend: legendOf(runs)}
	longest := series.P95Duration
	for _, run := range runs {
		longest = max(longest, v.soFar(run))
	}
	shown := longest
	if series.Succeeded > 0 {
		shown = min(longest, max(outlierFactor*series.P95Duration, time.Minute))
	}
	step := stepFor(durationSteps, shown, 5)
	top := step * min(shown/step+1, 6)
	if longest > top {
		p.Notes = append(p.Notes, fmt.Sprintf("Runs of over %s are drawn at the top. The longest took %s.", length(top), length(longest)))
	}
	y := func(d time.Duration) int { return plotHeight - int(plotHeight*float64(min(d, top))/float64(top)) }

	for d := time.Duration(0); d <= top; d += step {
		p.Durations = append(p.Durations, durationTick{y(d), length(d)})
	}
	if usual := store.Durations(slices.DeleteFunc(slices.Clone(series.Latest), func(run store.RunMark) bool { return run.Pace != "" })); len(usual) > 1 {
		low, high := store.Percentile(usual, 5), store.Percentile(usual, 95)
		p.Usual = &usualRange{Top: y(high), Height: max(y(low)-y(high), 1), Median: y(series.MedianDuration), Label: "Usual: " + length(low)}
		if length(high) != length(low) {
			p.Usual.Label += " to " + length(high)
		}
	}
	for _, e := range missed {
		if !e.Time.Before(along.since) {
			p.Missed = append(p.Missed, percent(along.at(e.Time)))
		}
	}
	var others []plotMark
	for _, run := range slices.Backward(runs) {
		m := plotMark{v.markOf(run), percent(along.at(run.StartedAt)), y(v.soFar(run))}
		if m.Tone == green {
			p.Marks = append(p.Marks, m)
		} else {
			others = append(others, m)
		}
	}
	p.Marks = append(p.Marks, others...) // last, so that no success covers them
	return p
}

// legendOf has an entry for each shape that the runs need.
func legendOf(runs []store.RunMark) (legend []look) {
	for _, l := range runLooks {
		if !slices.ContainsFunc(runs, func(run store.RunMark) bool { return lookOfMark(run) == l }) {
			continue
		}
		if l == lookLost && slices.Contains(legend, lookFailed) { // the two share a shape, and are neighbours in runLooks
			legend[len(legend)-1] = lookFailed.saying("Failed or lost")
			continue
		}
		legend = append(legend, l)
	}
	return legend
}
