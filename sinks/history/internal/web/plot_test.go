package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

var noon = time.Date(2030, 3, 31, 12, 0, 0, 0, time.UTC)

func runAt(start, end time.Duration, outcome event.Outcome) store.RunMark {
	return store.RunMark{Outcome: outcome, StartedAt: noon.Add(start), EndedAt: noon.Add(end)}
}

func TestTicksFollowTheWallClock(t *testing.T) {
	for zoneName, want := range map[string]string{
		"Europe/Berlin":  "21:00 22:00 23:00 31 Mar 01:00 03:00 04:00 05:00", // 02:00 does not exist that night
		"Asia/Kathmandu": "02:00 03:00 04:00 05:00 06:00 07:00 08:00",
	} {
		zone, err := time.LoadLocation(zoneName)
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		for _, tick := range (clock{noon, zone}).ticks(axis{noon.Add(-16 * time.Hour), noon.Add(-9 * time.Hour)}) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%s has the ticks %s, want %s", zoneName, got, want)
		}
	}
}

func TestOnlyRunsThatOverlapCountAsRunningAtOnce(t *testing.T) {
	c, along := clock{noon.Add(8 * time.Hour), time.UTC}, axis{noon, noon.Add(8 * time.Hour)} // a column is a minute
	got := c.loadOf([]store.RunMark{
		runAt(-time.Hour, time.Hour, event.OutcomeSucceeded),
		runAt(time.Hour, 2*time.Hour, event.OutcomeSucceeded), // only touches the first
		{Outcome: event.OutcomeUnfinished, StartedAt: noon.Add(3 * time.Hour)},
		runAt(4*time.Hour, 4*time.Hour, event.OutcomeFailed),
	}, along)
	want := load{Path: "M0 2H0V1H120V2H180V1H240V0H241V1H480V2z", Peak: "At most 2, today 16:00", Height: 2}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAFailureStandsOutInACrowdedLane(t *testing.T) {
	v := (&site{now: func() time.Time { return noon.Add(8 * time.Hour) }}).newVisit(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/timeline", nil))
	runs := []store.RunMark{runAt(0, time.Minute, event.OutcomeFailed)}
	for i := range time.Duration(100) {
		runs = append(runs, runAt(i*time.Minute, (i+1)*time.Minute, event.OutcomeSucceeded))
	}
	got := v.laneOf(&seriesRuns{runs: runs}, axis{noon, v.clock.now}, 24)
	if len(got.Bars) != 1 || got.Bars[0].Tone != red || got.Bars[0].Top < rowHeight || len(got.Merged) != 1 || got.Merged[0].Path != "M0 14h100" {
		t.Errorf("the bars are %+v, and the rest are %+v", got.Bars, got.Merged)
	}
}

func TestOneLongRunDoesNotFlattenThePlot(t *testing.T) {
	v := &visit{site: &site{}, clock: clock{noon.Add(20 * time.Hour), time.UTC}}
	runs := []store.RunMark{runAt(10*time.Hour, 20*time.Hour, event.OutcomeFailed), runAt(0, time.Minute, event.OutcomeSucceeded)}
	series := store.Series{Latest: runs, Succeeded: 1, MedianDuration: time.Minute, P95Duration: time.Minute}
	got := v.plotOf(series, runs, nil, axis{noon, v.clock.now})
	usual, long := got.Marks[0], got.Marks[1]
	if usual.Y != plotHeight*4/5 || long.Y != 0 || long.X != "50.00%" || !strings.Contains(strings.Join(got.Notes, ""), "The longest took 10h") {
		t.Errorf("the marks are %+v, with the notes %q", got.Marks, got.Notes)
	}
}

func TestWordsForTimes(t *testing.T) {
	c := clock{noon, time.FixedZone("", 11*3600)}
	for _, pair := range [][2]string{
		{c.minute(noon.Add(-23 * time.Hour)).Text, "today 00:00"},
		{c.minute(noon.Add(-24 * time.Hour)).Text, "yesterday 23:00"},
		{c.minute(noon.AddDate(0, 0, -2)).Text, "Fri 29 Mar 23:00"},
		{c.minute(noon.AddDate(-1, 0, 0)).Text, "31 Mar 2029 23:00"},
		{c.relative(noon.Add(-61 * time.Minute)).Text, "1h 1m ago"},
		{c.relative(noon.Add(50 * time.Hour)).Text, "in 2d 2h"},
		{c.relative(time.Time{}).Text, ""},
		{length(252 * time.Second), "4m 12s"},
		{successRate(store.Series{Succeeded: 999, Failed: 1}), "99%"},
		{number(1002003), "1,002,003"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestEveryStateHasItsOwnIconAndWord(t *testing.T) {
	sprite, err := files.ReadFile("templates/parts.html")
	if err != nil {
		t.Fatal(err)
	}
	isTaken := map[string]bool{"": true}
	for _, state := range event.States() {
		l := stateLooks[state]
		if isTaken[l.Label] || isTaken[l.Icon] || !strings.Contains(string(sprite), `id="`+l.Icon+`"`) || state.IsTrouble() && stateHeadings[state] == "" {
			t.Errorf("%s looks like %+v", state, l)
		}
		isTaken[l.Label], isTaken[l.Icon] = true, true
	}
}
