package web

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	seriesPerPage = 50
	stripLength   = 20
	// maxCards leaves the table in sight. Further series that need attention lead the table, each with its summary.
	maxCards = 6
)

type overviewPage struct {
	Headline  look
	Tiles     []tile
	Filters   filters
	Cards     []seriesCard
	MoreCards string
	Rows      []seriesRow
	Empty     *emptyState
	Pager     pager
}

type tile struct {
	look
	State      event.State
	Count, URL string
	IsCurrent  bool
}

type seriesCard struct {
	seriesName
	State look
	Why   *explanation
}

type seriesRow struct {
	seriesName
	State                look
	IsLastKnown          bool
	Summary              string
	Marks                []string
	Strip                []mark
	StripText            string
	LastSuccess, NextRun moment
	SuccessRate, Usual   string
}

func (v *visit) overview(ctx context.Context) (screen, error) {
	filter := store.SeriesFilter{Cluster: v.query.Get("cluster"), Namespace: v.query.Get("namespace"), Search: strings.TrimSpace(v.query.Get("q"))}
	var stateNames []string
	for _, state := range event.States() {
		stateNames = append(stateNames, string(state))
	}
	if v.query.Has("state") {
		if !slices.Contains(stateNames, v.query.Get("state")) {
			return screen{}, badAddress("Its state must be one of " + strings.Join(stateNames, ", ") + ".")
		}
		filter.States = []event.State{event.State(v.query.Get("state"))}
	}
	counts, err := v.Store.SeriesCounts(ctx, v.scope, filter)
	if err != nil {
		return screen{}, err
	}
	list, err := v.Store.SeriesList(ctx, v.scope, filter, store.Page{Limit: seriesPerPage, Cursor: store.Cursor(v.query.Get("cursor"))})
	if err != nil {
		return screen{}, err
	}
	page := overviewPage{Headline: v.headline(counts, filter), Pager: v.cursorPager(list.Next, "First page", "Next page")}
	page.Filters, err = v.placeFilters(ctx)
	if err != nil {
		return screen{}, err
	}
	page.Filters.HasSearch, page.Filters.Search = true, v.query.Get("q")
	page.Filters.Menus = append(page.Filters.Menus, v.menuOf("state", "All states", stateNames))
	if len(list.Items) > 0 || v.isFiltered() {
		page.Tiles = v.tiles(counts)
	}
	if err := v.addSeries(ctx, &page, list.Items); err != nil {
		return screen{}, err
	}
	listed, needAttention := countSeries(counts, filter.States)
	page.Pager.Position = fmt.Sprintf("%d of %s series", len(list.Items), number(listed))
	if len(page.Cards) > 0 && needAttention > len(page.Cards) {
		page.MoreCards = fmt.Sprintf("These are %d of the %s series in trouble. The table lists them all, ahead of the others.", len(page.Cards), number(needAttention))
	}
	if len(list.Items) == 0 {
		page.Empty = v.noSeries()
	}
	return screen{template: "overview", title: page.Headline.Label, cluster: filter.Cluster, showsPresent: true, content: page}, nil
}

// countSeries counts those in the given states, or without any in all.
func countSeries(counts map[event.State]int, states []event.State) (all, needAttention int) {
	for state, count := range counts {
		if len(states) > 0 && !slices.Contains(states, state) {
			continue
		}
		all += count
		if state.IsTrouble() {
			needAttention += count
		}
	}
	return all, needAttention
}

func (v *visit) headline(counts map[event.State]int, filter store.SeriesFilter) look {
	all, needAttention := countSeries(counts, nil)
	noun := "series"
	if filter.Cluster+filter.Namespace+filter.Search != "" {
		noun = "matching series"
	}
	switch {
	case needAttention == 1:
		return lookFailed.saying(fmt.Sprintf("1 of %s %s needs attention", number(all), noun))
	case needAttention > 1:
		return lookFailed.saying(fmt.Sprintf("%s of %s %s need attention", number(needAttention), number(all), noun))
	case len(v.silentClusters(filter.Cluster))+len(v.doubts(filter.Cluster)) > 0:
		return lookUnknown.saying("The present state is not known")
	case all == 0:
		return lookUnknown.saying("No " + noun)
	}
	return lookSucceeded.saying(fmt.Sprintf("No trouble in %s %s", number(all), noun))
}

// usualStates have a tile even while no series is in them.
var usualStates = []event.State{
	event.StateFailing, event.StateStuck, event.StateStale, event.StateMissed, event.StateOverdue, event.StateFlapping, event.StateRunning, event.StateOK,
}

func (v *visit) tiles(counts map[event.State]int) (tiles []tile) {
	for _, state := range event.States() {
		t := tile{look: stateLooks[state], State: state, Count: number(counts[state]), URL: v.here("state", string(state))}
		if v.query.Get("state") == string(state) {
			t.IsCurrent, t.URL = true, v.here("state", "")
		}
		isInUse := counts[state] > 0 || t.IsCurrent
		if isInUse || slices.Contains(usualStates, state) {
			tiles = append(tiles, t)
		}
	}
	return tiles
}

func (v *visit) addSeries(ctx context.Context, page *overviewPage, list []store.Series) error {
	for _, series := range list {
		v.willName(series.Key())
	}
	for _, series := range list {
		row := v.rowOf(series)
		v.withheld |= series.Withheld
		hasRoomForCard := len(page.Cards) < maxCards && !v.query.Has("cursor")
		if series.State.IsTrouble() && hasRoomForCard {
			why, err := v.explain(ctx, series)
			if err != nil {
				return err
			}
			page.Cards = append(page.Cards, seriesCard{row.seriesName, row.State, why})
			row.Summary, row.Marks = "", nil
		}
		page.Rows = append(page.Rows, row)
	}
	return nil
}

func (v *visit) rowOf(series store.Series) seriesRow {
	latest := series.Latest[:min(len(series.Latest), stripLength)]
	row := seriesRow{
		seriesName: v.nameOf(series.Key()), State: stateLooks[series.State], IsLastKnown: len(v.silentClusters(series.Cluster)) > 0,
		Summary: message.Line(series.Summary(), maxSentence/2), Marks: v.marksOf(series.Alert), StripText: "Latest runs: " + tally(latest),
		LastSuccess: v.relative(series.LastSuccessAt), NextRun: v.relative(series.NextRunAt),
		SuccessRate: successRate(series), Usual: usualDuration(series),
	}
	for _, run := range slices.Backward(latest) {
		row.Strip = append(row.Strip, v.markOf(run))
	}
	return row
}

// successRate rounds down, so that 100% means that no run has failed.
func successRate(series store.Series) string {
	rate, isKnown := series.SuccessRate()
	if !isKnown {
		return dash
	}
	return fmt.Sprintf("%.0f%%", math.Floor(100*rate+1e-9))
}

func usualDuration(series store.Series) string {
	if series.Succeeded == 0 {
		return dash
	}
	return length(series.MedianDuration)
}

func (v *visit) noSeries() *emptyState {
	if v.isFiltered() || v.query.Has("cursor") {
		return &emptyState{
			look: lookUnknown, Title: "No series matches", Advice: "Try a shorter search, or fewer filters.",
			Link: &anchor{Text: "Show all series", URL: v.unfiltered()},
		}
	}
	if !v.scope.AllNamespaces {
		return &emptyState{
			look: lookRunning, Title: "No runs in your namespaces yet",
			Advice: "A Job appears here as soon as it starts. If you expected some, ask which namespaces your token covers.",
		}
	}
	return &emptyState{
		look: lookRunning, Title: "No runs yet", Advice: "A Job appears here as soon as it starts. To see one now, run this in a namespace that jobherald watches.",
		Command: "kubectl create job hello --image=busybox -- echo hello",
	}
}
