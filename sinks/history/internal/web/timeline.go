package web

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

const (
	// maxTimelineRuns bounds the time that the screen takes, and lanesPerPage its size.
	maxTimelineRuns = 15000
	lanesPerPage    = 30
)

var timelinePeriods = []period{{"1h", "Hour", time.Hour}, {"6h", "6 hours", 6 * time.Hour}, {"24h", "Day", day}}

type timelinePage struct {
	Range, Heading, Cut string
	Filters             filters
	Periods, Moves      []anchor
	Times               []timeTick
	Columns             int
	Load                load
	Lanes               []lane
	Legend              []legendBar
	Notes               []string
	Empty               *emptyState
	Pager               pager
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
	filter := store.Filter{Cluster: v.query.Get("cluster"), Namespace: v.query.Get("namespace"), Since: along.since, Until: along.until}
	runs, err := v.Store.Overlapping(ctx, v.scope, filter, maxTimelineRuns)
	if err != nil {
		return screen{}, err
	}
	page := timelinePage{
		Range:   fmt.Sprintf("From %s to %s", v.minute(along.since).Text, v.minute(along.until).Text),
		Periods: periods, Moves: v.moves(along), Times: v.zoomTicks(along), Columns: columns, Load: v.loadOf(runs, along),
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
	if len(runs) == maxTimelineRuns {
		page.Cut = fmt.Sprintf("Only the %s runs that ended last are drawn, so the left is incomplete. Choose a shorter period or a namespace to see all.", number(len(runs)))
	}
	if len(runs) == 0 {
		page.Empty = &emptyState{look: lookUnknown, Title: "Nothing ran in this time", Advice: "Go back in time, choose a longer period, or clear the filters."}
	}
	for _, l := range legendOf(runs) {
		page.Legend = append(page.Legend, legendBar{l, barShapes[l.Tone]})
	}
	err = v.addLanes(&page, runs, along)
	return screen{template: "timeline", title: "Timeline", cluster: filter.Cluster, showsPresent: !v.query.Has("until"), content: page}, err
}

func (v *visit) timelineAxis(span time.Duration) (axis, error) {
	if !v.query.Has("until") {
		return axis{v.nextMinute().Add(-span), v.nextMinute()}, nil
	}
	until, err := time.Parse(time.RFC3339, v.query.Get("until"))
	isPlausible := until.Year() >= 2000 && until.Year() <= 2200
	if err != nil || !isPlausible {
		return axis{}, badAddress("Its until must be a time such as 2030-01-31T02:00:00Z.")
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

// zoomTicks lead to the hour around each.
func (v *visit) zoomTicks(along axis) []timeTick {
	ticks := v.ticks(along)
	for i, tick := range ticks {
		ticks[i].URL = v.here("period", "1h", "until", v.untilParameter(tick.at.Add(30*time.Minute)))
	}
	return ticks
}

func (v *visit) addLanes(page *timelinePage, runs []store.RunMark, along axis) error {
	groups := v.groupBySeries(runs, along)
	for _, group := range groups {
		v.willName(group.key)
	}
	page.Heading = fmt.Sprintf("%s of %s series", counted(len(runs), "run"), number(len(groups)))
	current := 1
	if v.query.Has("page") {
		chosen, err := strconv.Atoi(v.query.Get("page"))
		if err != nil || chosen < 1 {
			return badAddress("Its page must be a number from 1.")
		}
		current = min(chosen, max((len(groups)+lanesPerPage-1)/lanesPerPage, 1)) // lanes come and go while the page is open
	}
	first, end := (current-1)*lanesPerPage, min(current*lanesPerPage, len(groups))
	hasMerged := false
	for _, group := range groups[first:end] {
		l := v.laneOf(group, along)
		page.Lanes, hasMerged = append(page.Lanes, l), hasMerged || len(l.Merged) > 0
	}
	page.Notes = append(page.Notes, "Series with failed or stuck runs come first, and then those that ran longest.")
	if hasMerged {
		page.Notes = append(page.Notes, fmt.Sprintf("In a series with over %d runs, the rest are drawn together and are not links. Zoom in to open them.", maxBars))
	}
	page.Pager.Position = fmt.Sprintf("Series %s to %s of %s", number(first+1), number(end), number(len(groups)))
	if current > 1 {
		page.Pager.Previous = &anchor{Text: "Previous page", URL: v.here("page", strconv.Itoa(current-1))}
	}
	if end < len(groups) {
		page.Pager.Next = &anchor{Text: "Next page", URL: v.here("page", strconv.Itoa(current+1))}
	}
	return nil
}
