package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const (
	// maxBars is how many runs of a screen are links of their own, and maxRows how many of a series lie one below the other.
	maxBars, maxRows = 720, 6
	rowHeight        = 28
	// A bar takes at least minWidth of the axis, and keeps minGap from the next, so that each can be seen and clicked.
	minWidth, minGap = 0.004, 0.003
	// columns is the resolution of what is drawn together. It bounds the size of a path, however many runs there are.
	columns = 480
)

// lane is one series on the timeline, or one run.
type lane struct {
	seriesName
	// Text is for a reader who cannot see the bars, and Note stands beside the name of a run.
	Text, Note string
	Height     int
	Bars       []bar
	// Merged has the runs that have no room for a bar. It takes the first row.
	Merged []mergedBars
	// Each leads to a lane for each run of a series.
	Each *anchor
}

type barShape struct{ Top, Height int }

// barShapes tell outcomes apart by height, and the styles add a hollow and a hatched fill.
var barShapes = map[tone]barShape{green: {10, 8}, red: {4, 20}, orange: {6, 16}, blue: {9, 10}, grey: {12, 4}}

// drawingOrder puts what matters most on top.
var drawingOrder = []tone{green, grey, blue, orange, red}

type bar struct {
	mark
	barShape
	ID, X, Width string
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
		return cmp.Or(cmp.Compare(b.busy, a.busy), a.key.Compare(b.key))
	})
	return groups
}

func rank(run store.RunMark) int { return slices.Index(drawingOrder, lookOfMark(run).Tone) }

// lanesOf shares the bars fairly: what a series with few runs leaves goes to the others.
func (v *visit) lanesOf(groups []*seriesRuns, along axis) []lane {
	lanes, left := make([]lane, len(groups)), maxBars
	bySize := slices.SortedStableFunc(slices.Values(groups), func(a, b *seriesRuns) int { return len(a.runs) - len(b.runs) })
	for i, group := range bySize {
		l := v.laneOf(group, along, left/(len(groups)-i))
		lanes[slices.Index(groups, group)], left = l, left-len(l.Bars)
	}
	return lanes
}

// laneOf gives each run a bar if all have room. Otherwise the successes are drawn together, with those of the others that have none.
func (v *visit) laneOf(group *seriesRuns, along axis, room int) lane {
	runs, key := group.runs, group.key
	l := lane{seriesName: v.nameOf(key), Text: tally(runs), Each: &anchor{
		Text: counted(len(runs), "run"), URL: v.here("cluster", key.Cluster, "namespace", key.Namespace, "series", key.Name, "kind", string(key.Kind)),
	}}
	if len(runs) <= room {
		if rest := v.stack(&l, runs, along); len(rest) == 0 {
			return l
		}
	}
	slices.SortFunc(runs, func(a, b store.RunMark) int { return cmp.Or(rank(a)-rank(b), a.StartedAt.Compare(b.StartedAt)) })
	split := len(runs)
	for split > max(len(runs)-room, 0) && lookOfMark(runs[split-1]).Tone != green {
		split--
	}
	l.Bars, l.Height = nil, rowHeight
	together := slices.Concat(runs[:split], v.stack(&l, runs[split:], along))
	slices.SortStableFunc(together, func(a, b store.RunMark) int { return rank(a) - rank(b) })
	l.Merged = v.merge(together, along)
	return l
}

// stack adds rows of bars below what the lane has, in the order of time, and returns the runs that no row has room for.
func (v *visit) stack(l *lane, runs []store.RunMark, along axis) (rest []store.RunMark) {
	var ends []float64
	for _, run := range slices.SortedFunc(slices.Values(runs), func(a, b store.RunMark) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.UID, b.UID))
	}) {
		left := min(along.at(run.StartedAt), 1-minWidth)
		width := max(along.at(v.endOf(run))-left, minWidth)
		row := slices.IndexFunc(ends, func(end float64) bool { return end+minGap <= left })
		if row < 0 && len(ends) == maxRows {
			rest = append(rest, run)
			continue
		} else if row < 0 {
			row, ends = len(ends), append(ends, 0)
		}
		b := bar{mark: v.markOf(run), ID: idOf(run.UID), X: percent(left), Width: percent(width)}
		b.barShape = barShapes[b.Tone]
		b.Top += l.Height + row*rowHeight
		l.Bars, ends[row] = append(l.Bars, b), left+width
	}
	l.Height += len(ends) * rowHeight
	return rest
}

func (v *visit) laneOfRun(run store.RunMark, along axis) lane {
	l := lane{seriesName: seriesName{ID: idOf(run.UID), URL: v.runURL(run.UID), Name: message.Line(run.JobName, maxName)}}
	v.stack(&l, []store.RunMark{run}, along)
	l.Text, l.Note = l.Bars[0].Title, l.Bars[0].Title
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
