package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxTimelineRuns bounds the time that the screen takes, and lanesPerPage its size.
	maxTimelineRuns = 15000
	lanesPerPage    = 30
	runLanesPerPage = 60
)

var timelinePeriods = []period{{"10m", "10 min", 10 * time.Minute}, {"1h", "Hour", time.Hour}, {"6h", "6 hours", 6 * time.Hour}, {"24h", "Day", day}}

type timelinePage struct {
	Range, Heading, Cut string
	// Series is the one whose runs have a lane each, if there is such a one.
	Series         *seriesName
	Filters        filters
	Periods, Moves []anchor
	Times          []timeTick
	Columns        int
	Load           load
	Lanes          []lane
	Legend         []legendBar
	Notes          []string
	Empty          *emptyState
	Pager          pager
}

type legendBar struct {
	look
	barShape
}

func (v *visit) timeline(ctx context.Context) (screen, error) {
	span, periods, err := v.choosePeriod(timelinePeriods, "24h")
	if err != nil {
		return screen{}, err
	}
	along, err := v.timelineAxis(span)
	if err != nil {
		return screen{}, err
	}
	filter := store.Filter{
		Cluster: v.query.Get("cluster"), Namespace: v.query.Get("namespace"), Series: v.query.Get("series"), Kind: event.SeriesKind(v.query.Get("kind")),
		Since: along.since, Until: along.until,
	}
	runs, err := v.Store.RunMarks(ctx, v.scope, filter, maxTimelineRuns)
	if err != nil {
		return screen{}, err
	}
	cut := ""
	if len(runs) >= maxTimelineRuns {
		cut = fmt.Sprintf("There are over %s runs, so most of those that ended before %s are left out. Choose a shorter period or a namespace to see all.",
			number(maxTimelineRuns), v.minute(runs[maxTimelineRuns-1].CreatedAt).Text)
	}
	runs = slices.DeleteFunc(runs, func(run store.RunMark) bool { return !run.StartedAt.Before(along.until) }) // it was still waiting
	page := timelinePage{
		Range: fmt.Sprintf("From %s to %s. %s", v.minute(along.since).Text, v.minute(along.until).Text, v.recordsNote(filter.Cluster)),
		Cut:   cut, Periods: periods, Moves: v.moves(along), Times: v.zoomTicks(along), Columns: columns, Load: v.loadOf(runs, along),
	}
	page.Filters, err = v.placeFilters(ctx)
	if err != nil {
		return screen{}, err
	}
	for _, name := range []string{"period", "until"} {
		if v.query.Has(name) {
			page.Filters.Kept = append(page.Filters.Kept, fact{Name: name, Value: v.query.Get(name)})
		}
	}
	if len(runs) == 0 {
		page.Empty = &emptyState{look: lookUnknown, Title: "Nothing ran in this time", Advice: "Go back in time, choose a longer period, or clear the filters."}
	}
	for _, l := range legendOf(runs) {
		page.Legend = append(page.Legend, legendBar{l, barShapes[l.Tone]})
	}
	if filter.Series != "" {
		err = v.addRunLanes(&page, runs, along)
	} else {
		err = v.addLanes(&page, runs, along)
	}
	return screen{template: "timeline", title: "Timeline", cluster: filter.Cluster, showsPresent: !v.query.Has("until"), content: page}, err
}

func (v *visit) timelineAxis(span time.Duration) (axis, error) {
	if !v.query.Has("until") {
		return axis{v.nextMinute().Add(-span), v.nextMinute()}, nil
	}
	until, err := config.ParseTime(v.query.Get("until"), v.nextMinute())
	isPlausible := until.Year() >= 2000 && until.Year() <= 2200
	if err != nil || !isPlausible {
		return axis{}, badAddress("Its until must be a time such as 2030-01-31T02:00:00Z or 2030-01-31T07:30+05:30.")
	}
	return axis{until.Add(-span), until}, nil
}

// untilParameter is empty for the present, so that the screen moves on with it.
func (c clock) untilParameter(t time.Time) string {
	if t.After(c.now) {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (v *visit) moves(along axis) []anchor {
	moves := []anchor{{Text: "Earlier", URL: v.here("until", v.untilParameter(along.since))}}
	if v.query.Has("until") {
		moves = append(moves,
			anchor{Text: "Later", URL: v.here("until", v.untilParameter(along.until.Add(along.span())))},
			anchor{Text: "Now", URL: v.here("until", "")})
	}
	return moves
}

// zoomTicks lead to the hour around each, and from there to ten minutes.
func (v *visit) zoomTicks(along axis) []timeTick {
	closer := timelinePeriods[1]
	if along.span() <= closer.length {
		closer = timelinePeriods[0]
	}
	ticks := v.ticks(along)
	for i, tick := range ticks {
		ticks[i].URL = v.here("period", closer.name, "until", v.untilParameter(tick.at.Add(closer.length/2)))
	}
	return ticks
}

func (v *visit) addLanes(page *timelinePage, runs []store.RunMark, along axis) error {
	groups := v.groupBySeries(runs, along)
	for _, group := range groups {
		v.willName(group.key)
	}
	page.Heading = fmt.Sprintf("%s of %s series", counted(len(runs), "run"), number(len(groups)))
	first, end, err := v.choosePage(&page.Pager, "Series", len(groups), lanesPerPage)
	page.Lanes = v.lanesOf(groups[first:end], along)
	page.Notes = append(page.Notes, "Series with failed or stuck runs come first, and then those that ran longest.")
	if slices.ContainsFunc(page.Lanes, func(l lane) bool { return len(l.Merged) > 0 }) {
		page.Notes = append(page.Notes, "Runs that lie too close are drawn together. Choose them, or their number, to see each one.")
	}
	return err
}

func (v *visit) addRunLanes(page *timelinePage, runs []store.RunMark, along axis) error {
	page.Heading = counted(len(runs), "run")
	if groups := v.groupBySeries(runs, along); len(groups) == 1 {
		page.Series = new(v.nameOf(groups[0].key))
	}
	first, end, err := v.choosePage(&page.Pager, "Runs", len(runs), runLanesPerPage)
	for _, run := range runs[first:end] {
		page.Lanes = append(page.Lanes, v.laneOfRun(run, along))
	}
	return err
}

// choosePage returns which of count items the URL asks for.
func (v *visit) choosePage(p *pager, noun string, count, perPage int) (first, end int, err error) {
	current, err := strconv.Atoi(cmp.Or(v.query.Get("page"), "1"))
	if err != nil || current < 1 {
		return 0, 0, badAddress("Its page must be a number from 1.")
	}
	current = min(current, max((count+perPage-1)/perPage, 1)) // lanes come and go while the page is open
	first, end = (current-1)*perPage, min(current*perPage, count)
	p.Position = fmt.Sprintf("%s %s to %s of %s", noun, number(first+1), number(end), number(count))
	if current > 1 {
		p.Previous = &anchor{Text: "Previous page", URL: v.here("page", strconv.Itoa(current-1))}
	}
	if end < count {
		p.Next = &anchor{Text: "Next page", URL: v.here("page", strconv.Itoa(current+1))}
	}
	return first, end, nil
}
