package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	// maxBars is how many runs of a lane are links of their own.
	maxBars = 24
	// columns is the resolution of what is drawn together. It bounds the size of a path, however many runs there are.
	columns = 480
)

// lane is one series on the timeline.
type lane struct {
	seriesName
	Text   string
	Bars   []bar
	Merged []mergedBars
}

type barShape struct{ Top, Height int }

// barShapes tell outcomes apart by height, and the styles add a hollow and a hatched fill.
var barShapes = map[tone]barShape{green: {10, 8}, red: {4, 20}, orange: {6, 16}, blue: {9, 10}, grey: {13, 2}}

// drawingOrder puts what matters most on top.
var drawingOrder = []tone{green, grey, blue, orange, red}

type bar struct {
	mark
	barShape
	X, Width string
}

type mergedBars struct {
	Tone tone
	Path string
}

type seriesRuns struct {
	key              store.SeriesKey
	runs             []store.RunMark
	hasFailedOrStuck bool
	// busy is the share of the axis that its runs take, added up.
	busy float64
}

// endOf gives every run at least a second, which is the precision of its times.
func (c clock) endOf(run store.RunMark) time.Time {
	return run.StartedAt.Add(max(c.soFar(run), time.Second))
}

func (c clock) groupBySeries(runs []store.RunMark, along axis) (groups []*seriesRuns) {
	byKey := map[store.SeriesKey]*seriesRuns{}
	for _, run := range runs {
		group := byKey[run.SeriesKey]
		if group == nil {
			group = &seriesRuns{key: run.SeriesKey}
			byKey[run.SeriesKey], groups = group, append(groups, group)
		}
		shade := lookOfMark(run).Tone
		if shade == red || shade == orange {
			group.hasFailedOrStuck = true
		}
		group.runs = append(group.runs, run)
		group.busy += along.at(c.endOf(run)) - along.at(run.StartedAt)
	}
	slices.SortFunc(groups, func(a, b *seriesRuns) int {
		if a.hasFailedOrStuck != b.hasFailedOrStuck {
			if a.hasFailedOrStuck {
				return -1
			}
			return 1
		}
		return cmp.Or(cmp.Compare(b.busy, a.busy),
			cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name), cmp.Compare(a.key.Cluster, b.key.Cluster), cmp.Compare(a.key.Kind, b.key.Kind))
	})
	return groups
}

func rank(run store.RunMark) int { return slices.Index(drawingOrder, lookOfMark(run).Tone) }

func (v *visit) laneOf(group *seriesRuns, along axis) lane {
	runs := group.runs
	slices.SortFunc(runs, func(a, b store.RunMark) int { return cmp.Or(rank(a)-rank(b), a.StartedAt.Compare(b.StartedAt)) })
	split := max(len(runs)-maxBars, 0)
	l := lane{seriesName: v.nameOf(group.key), Text: tally(runs), Merged: v.merge(runs[:split], along)}
	for _, run := range runs[split:] {
		m, left := v.markOf(run), along.at(run.StartedAt)
		l.Bars = append(l.Bars, bar{m, barShapes[m.Tone], percent(left), percent(max(along.at(v.endOf(run))-left, 0.0005))})
	}
	return l
}

// columnsOf returns the first and the last column that a stretch of time touches.
func (a axis) columnsOf(start, end time.Time) (first, last int) {
	column := func(t time.Time) int { return min(int(a.at(t)*columns), columns-1) }
	return column(start), column(end.Add(-time.Nanosecond))
}

// merge draws runs as one path for each tone. They come in drawingOrder, so each column goes to the one that matters most.
func (c clock) merge(runs []store.RunMark, along axis) (merged []mergedBars) {
	var tones [columns]tone
	for _, run := range runs {
		first, last := along.columnsOf(run.StartedAt, c.endOf(run))
		for i := first; i <= last; i++ {
			tones[i] = lookOfMark(run).Tone
		}
	}
	for _, shade := range drawingOrder {
		var path strings.Builder
		for i := 0; i < columns; i++ {
			first := i
			for i < columns && tones[i] == shade {
				i++
			}
			if i > first {
				fmt.Fprintf(&path, "M%d 14h%d", first, i-first)
			}
		}
		if path.Len() > 0 {
			merged = append(merged, mergedBars{shade, path.String()})
		}
	}
	return merged
}

// load is how many runs were under way at once, in each column.
type load struct {
	Path, Peak string
	Height     int
}

func (c clock) loadOf(runs []store.RunMark, along axis) load {
	type change struct {
		at time.Time
		by int
	}
	changes := make([]change, 0, 2*len(runs))
	for _, run := range runs {
		changes = append(changes, change{run.StartedAt, 1}, change{c.endOf(run), -1})
	}
	// An end comes before a start at the same time: runs that only touch do not overlap.
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(a.at.Compare(b.at), a.by-b.by) })
	var most [columns]int
	var running, peak int
	var peakAt time.Time
	for i, step := range changes {
		running += step.by
		if running == 0 || !along.overlaps(step.at, changes[i+1].at) {
			continue
		}
		if running > peak {
			peak, peakAt = running, step.at
		}
		first, last := along.columnsOf(step.at, changes[i+1].at)
		for column := first; column <= last; column++ {
			most[column] = max(most[column], running)
		}
	}
	if peakAt.Before(along.since) {
		peakAt = along.since
	}
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", peak)
	previous := 0
	for column, count := range most {
		if count != previous {
			fmt.Fprintf(&path, "H%dV%d", column, peak-count)
		}
		previous = count
	}
	fmt.Fprintf(&path, "H%dV%dz", columns, peak)
	return load{Path: path.String(), Height: max(peak, 1), Peak: fmt.Sprintf("At most %s, %s", number(peak), c.minute(peakAt).Text)}
}
