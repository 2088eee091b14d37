package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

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
