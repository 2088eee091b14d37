package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	seriesPerPage = 50
	stripLength   = 20
)

type overviewPage struct {
	Headline look
	// Subline says how many of the alerts are taken, and from when there are records.
	Subline  string
	Tiles    []tile
	Filters  filters
	Troubles []trouble
	// MoreTroubles is set if some alerts have neither a card nor a fold. AllTroubles may lead to them.
	MoreTroubles string
	AllTroubles  *anchor
	Rows         []seriesRow
	Empty        *emptyState
	Pager        pager
}

type tile struct {
	look
	State      event.State
	Count, URL string
	IsCurrent  bool
}

type seriesRow struct {
	seriesName
	States, Remarks      []look
	IsLastKnown          bool
	Summary              string
	Marks                []string
	Strip                []mark
	StripText            string
	LastSuccess, NextRun moment
	SuccessRate, Usual   string
}

// stateChoices are the values of the parameter state.
var stateChoices = append([]event.State{store.AnyTrouble}, event.States()...)

func (v *visit) seriesFilter() (filter store.SeriesFilter, stateNames []string, err error) {
	filter = store.SeriesFilter{Cluster: v.query.Get("cluster"), Namespace: v.query.Get("namespace"), Search: strings.TrimSpace(v.query.Get("q"))}
	filter.NoOneOffs = filter.Namespace == "" && filter.Search == "" // they are folded, unless the reader has asked for them
	for _, state := range stateChoices {
		stateNames = append(stateNames, string(state))
	}
	if v.query.Has("state") {
		if !slices.Contains(stateNames, v.query.Get("state")) {
			return filter, nil, badAddress("Its state must be one of " + strings.Join(stateNames, ", ") + ".")
		}
		filter.States = []event.State{event.State(v.query.Get("state"))}
	}
	return filter, stateNames, nil
}

func isOnlyTrouble(filter store.SeriesFilter) bool {
	return len(filter.States) > 0 && (filter.States[0] == store.AnyTrouble || filter.States[0].IsTrouble())
}

func (v *visit) overview(ctx context.Context) (screen, error) {
	filter, stateNames, err := v.seriesFilter()
	if err != nil {
		return screen{}, err
	}
	counts, err := v.Store.SeriesCounts(ctx, v.scope, filter)
	if err != nil {
		return screen{}, err
	}
	page := overviewPage{Headline: v.headline(counts, filter), Subline: v.recordsNote(filter.Cluster)}
	if counts.Taken > 0 {
		page.Subline = fmt.Sprintf("Acknowledged or silenced: %s of %s. %s", number(counts.Taken), counted(counts.Alerts, "alert"), page.Subline)
	}
	page.Filters, err = v.placeFilters(ctx)
	if err != nil {
		return screen{}, err
	}
	page.Filters.HasSearch, page.Filters.Search = true, v.query.Get("q")
	page.Filters.Menus = append(page.Filters.Menus, v.menuOf("state", "All states", stateNames))
	if counts.All > 0 || v.isFiltered() {
		page.Tiles = v.tiles(counts)
	}
	err = v.addSeries(ctx, &page, filter, counts)
	return screen{template: "overview", title: page.Headline.Label, cluster: filter.Cluster, showsPresent: true, content: page}, err
}

func (v *visit) headline(counts store.SeriesCounts, filter store.SeriesFilter) look {
	noun := "series"
	if filter.Cluster+filter.Namespace+filter.Search != "" {
		noun = "matching series"
	}
	state := cmp.Or(cmp.Or(filter.States...), store.AnyTrouble)
	isInDoubt := len(v.silentClusters(filter.Cluster))+len(v.doubts(filter.Cluster)) > 0
	switch {
	case counts.Alerts == 0 && isInDoubt:
		return lookUnknown.saying("The present state is not known")
	case counts.All == 0:
		return lookUnknown.saying("No " + noun)
	case state != store.AnyTrouble:
		l := stateLooks[state]
		if counts.Matching == 0 {
			l.Tone = grey
		}
		return l.saying(fmt.Sprintf("%s: %s of %s %s", l.Label, number(counts.Matching), number(counts.All), noun))
	case counts.Alerts == 1:
		return lookFailed.saying(fmt.Sprintf("1 of %s %s needs attention", number(counts.All), noun))
	case counts.Alerts > 1:
		return lookFailed.saying(fmt.Sprintf("%s of %s %s need attention", number(counts.Alerts), number(counts.All), noun))
	}
	return lookSucceeded.saying(fmt.Sprintf("No trouble in %s %s", number(counts.All), noun))
}

// usualStates have a tile even while no series is in them.
var usualStates = []event.State{
	store.AnyTrouble, event.StateFailing, event.StateStuck, event.StateStale, event.StateMissed, event.StateOverdue, event.StateFlapping, event.StateRunning, event.StateOK,
}

func (v *visit) tiles(counts store.SeriesCounts) (tiles []tile) {
	for _, state := range stateChoices {
		t := tile{look: stateLooks[state], State: state, Count: number(counts.ByState[state]), URL: v.here("state", string(state))}
		if v.query.Get("state") == string(state) {
			t.IsCurrent, t.URL = true, v.here("state", "")
		}
		isInUse := counts.ByState[state] > 0 || t.IsCurrent
		if isInUse || slices.Contains(usualStates, state) {
			tiles = append(tiles, t)
		}
	}
	return tiles
}

// addSeries adds the cards, the folds and the table.
func (v *visit) addSeries(ctx context.Context, page *overviewPage, filter store.SeriesFilter, counts store.SeriesCounts) error {
	space, limit, isFirstPage := besideTheTable, seriesPerPage, !v.query.Has("cursor")
	if isOnlyTrouble(filter) {
		space, limit = forTroubleAlone, alertsPerPage
	} else if !isFirstPage {
		space.cards = 0
	}
	list, err := v.Store.SeriesList(ctx, v.scope, filter, store.Page{Limit: limit, Cursor: store.Cursor(v.query.Get("cursor"))})
	var oneOffs []store.OneOffs
	if err == nil && filter.NoOneOffs && isFirstPage && counts.OneOffs > 0 {
		oneOffs, err = v.Store.OneOffs(ctx, v.scope, filter, space.folds)
	}
	if err != nil {
		return err
	}
	shown, folded := slices.Clone(list.Items), 0
	for _, group := range oneOffs {
		shown, folded = append(shown, group.First...), folded+group.Count
	}
	for _, series := range shown {
		v.willName(series.Key())
		v.withheld |= series.Withheld
	}
	if page.Troubles, err = v.troublesOf(ctx, list.Items, oneOffs, space); err != nil {
		return err
	}
	inSight := folded + v.addRows(page, list.Items)

	listed := counts.Matching
	if filter.NoOneOffs {
		listed -= counts.OneOffs
	}
	page.Pager = v.cursorPager(list.Next, "First page", "Next page")
	page.Pager.Position = fmt.Sprintf("%d of %s series", len(list.Items), number(listed))
	if isFirstPage && inSight < counts.Alerts {
		v.pointToTheRest(page, filter, inSight, counts.Alerts)
	}
	if len(shown) == 0 {
		page.Empty = v.noSeries()
	}
	return nil
}

// addRows returns how many of them have a card, which says what the row otherwise would.
func (v *visit) addRows(page *overviewPage, list []store.Series) (withCard int) {
	for _, series := range list {
		row := v.rowOf(series)
		if slices.ContainsFunc(page.Troubles, func(t trouble) bool { return t.Card != nil && t.Card.ID == row.ID }) {
			row.Summary, row.Marks, withCard = "", nil, withCard+1
		}
		page.Rows = append(page.Rows, row)
	}
	return withCard
}

func (v *visit) pointToTheRest(page *overviewPage, filter store.SeriesFilter, inSight, alerts int) {
	page.MoreTroubles = fmt.Sprintf("These are %s of the %s series in trouble.", number(inSight), number(alerts))
	switch {
	case len(filter.States) == 0:
		page.AllTroubles = &anchor{Text: "Show all trouble", URL: v.here("state", string(store.AnyTrouble))}
	case page.Pager.Next != nil:
		page.AllTroubles = page.Pager.Next
	default:
		page.MoreTroubles += " Choose a namespace to see the others."
	}
}

func (v *visit) rowOf(series store.Series) seriesRow {
	latest := series.Latest[:min(len(series.Latest), stripLength)]
	row := seriesRow{
		seriesName: v.nameOf(series.Key()), States: looksOf(series), Remarks: remarksOn(series), IsLastKnown: v.whyLastKnown(series) != "",
		Summary: v.summaryOf(series.Summary(), series.Trouble, maxSentence/2), Marks: v.marksOf(series), StripText: "Latest runs: " + tally(latest),
		LastSuccess: v.relative(series.LastSuccessAt), NextRun: v.relative(series.NextRunAt),
		SuccessRate: successRate(series), Usual: usualDuration(series),
	}
	for _, run := range slices.Backward(latest) {
		m := v.markOf(run)
		if m.Pace = run.Pace; m.Pace != "" {
			m.Title += ", unusually " + string(m.Pace)
		}
		row.Strip = append(row.Strip, m)
	}
	return row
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
