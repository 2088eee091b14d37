package main

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

func runLogged(t *testing.T, opts options) result {
	t.Helper()
	r, err := run(t.Context(), opts, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(r)
	return r
}

var seed = flag.Uint64("seed", 1, "the short form's seed")

func TestShortForm(t *testing.T) {
	r := runLogged(t, options{seed: *seed, jobs: 600, workflows: 60, pagedSeries: 14, kills: 3, handovers: 3})
	if err := r.check(); err != nil {
		t.Error(err)
	}
	if r.killsInADrain == 0 {
		t.Error("no kill came while a backlog drained")
	}
	if r.bucket.leadersLost == 0 {
		t.Error("the bucket never lost its leader")
	}
	if r.alerts.refused == 0 {
		t.Error("no page met an outage")
	}
}

func TestWithoutTheLedgerEventsAreLost(t *testing.T) {
	if r := runLogged(t, options{seed: 1, jobs: 100, kills: 1, noLedger: true}); r.webhook.lost == 0 || r.bucket.lost == 0 || r.check() == nil {
		t.Error("the run passed, so it proves nothing about the ledger")
	}
}

func TestCountTellsLostWrongAndRepeatedApart(t *testing.T) {
	ended := time.Unix(1000, 0)
	arrival := func(uid, id string, eventType event.Type, at time.Time) event.Event {
		return event.New(uid+id, eventType, at, event.Data{Job: &event.Job{UID: uid, Outcome: event.OutcomeFailed}})
	}
	failedAs := func(job event.Job) event.Event { return event.New("a2", event.JobFailed, ended, event.Data{Job: &job}) }
	started, failed := arrival("a", "1", event.JobStarted, ended), arrival("a", "2", event.JobFailed, ended)
	expectations := []expectation{{uid: "a", events: []event.Type{event.JobStarted, event.JobFailed}, endedAt: ended}}
	for name, c := range map[string]struct {
		arrived []event.Event
		want    tally
	}{
		"repeat":          {[]event.Event{started, failed, started}, tally{repeated: 1}},
		"missing":         {[]event.Event{started}, tally{lost: 1}},
		"out of order":    {[]event.Event{failed, started}, tally{lost: 1, wrong: 1}},
		"second verdict":  {[]event.Event{started, failed, arrival("a", "2", event.JobLost, ended)}, tally{wrong: 1}},
		"another ID":      {[]event.Event{started, failed, arrival("a", "3", event.JobFailed, ended)}, tally{wrong: 1}},
		"another time":    {[]event.Event{started, arrival("a", "2", event.JobFailed, ended.Add(time.Second))}, tally{lost: 1, wrong: 1}},
		"another kind":    {[]event.Event{started, failedAs(event.Job{UID: "a", Kind: kindWorkflow, Outcome: event.OutcomeFailed})}, tally{lost: 1, wrong: 1}},
		"another outcome": {[]event.Event{started, failedAs(event.Job{UID: "a", Outcome: event.OutcomeSucceeded})}, tally{lost: 1, wrong: 1}},
		"another Job":     {[]event.Event{started, failed, arrival("b", "2", event.JobFailed, ended)}, tally{wrong: 1}},
	} {
		c.want.expected = 2
		if count(expectations, c.arrived) != c.want {
			t.Errorf("%s: got %+v, want %+v", name, count(expectations, c.arrived), c.want)
		}
	}
}

func TestAnAlertThatIsMissedFalseOrLeftOpenFailsTheRun(t *testing.T) {
	all := []plannedSeries{
		{{series: "recovered", verdict: event.JobFailed, isPaged: true}, {verdict: event.JobSucceeded}},
		{{name: "stuck", verdict: event.JobAborted, isStuck: true, isPaged: true}},
		{{name: "healthy", verdict: event.JobSucceeded, isPaged: true}},
		{{name: "failing", verdict: event.JobFailed}},
	}
	names := strings.Fields
	for name, c := range map[string]struct {
		got alertTally
		// want has those that are missed, false and left open.
		want string
	}{
		"all paged and resolved":   {judgeIncidents(all, names("recovered stuck recovered"), nil), "[] [] []"},
		"no page":                  {judgeIncidents(all, names("recovered"), nil), "[stuck] [] []"},
		"a page without trouble":   {judgeIncidents(all, names("recovered stuck healthy"), nil), "[] [healthy] []"},
		"no resolve":               {judgeIncidents(all, names("recovered stuck"), names("stuck")), "[] [] [stuck]"},
		"only the failing is open": {judgeOpenAlerts(all, names("failing")), "[] [] []"},
		"the failing is not open":  {judgeOpenAlerts(all, nil), "[failing] [] []"},
		"an alert without trouble": {judgeOpenAlerts(all, names("failing healthy")), "[] [healthy] []"},
		"an alert after its end":   {judgeOpenAlerts(all, names("failing recovered")), "[] [] [recovered]"},
	} {
		err := result{alerts: alertTallies{pager: c.got}}.check()
		if got := fmt.Sprint(c.got.missed, c.got.falseAlarms, c.got.leftOpen); got != c.want || (err == nil) != (c.want == "[] [] []") {
			t.Errorf("%s: got %s and the error %v, want %s", name, got, err, c.want)
		}
	}
}

func TestOnlyACrashExcusesARepeatAndOnlyOfWhatWasUnsaved(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(n, 0) }
	crashes := []crash{{SavedAt: second(19), at: second(21), Sinks: []dispatch.Status{{Name: "busy", Pending: 1}}}}
	for name, c := range map[string]struct {
		sink string
		// arrivals has the seconds at which each event came.
		arrivals [][]int64
		want     int
	}{
		"delivered since the save":            {"idle", [][]int64{{20, 30}}, 0},
		"still on its way at the kill":        {"idle", [][]int64{{22, 30}}, 0},
		"saved as delivered":                  {"idle", [][]int64{{18, 30}}, 1},
		"unanswered at the save":              {"busy", [][]int64{{18, 30}}, 0},
		"more than were unanswered":           {"busy", [][]int64{{18, 30}, {18, 30}}, 1},
		"twice by the killed leader":          {"idle", [][]int64{{20, 21}}, 1},
		"by a later leader, with no crash":    {"idle", [][]int64{{30, 40}}, 1},
		"once for the crash, and again after": {"idle", [][]int64{{20, 30, 40}}, 1},
	} {
		var arrivals []receiver.Arrival
		for id, times := range c.arrivals {
			for _, at := range times {
				arrivals = append(arrivals, receiver.Arrival{Event: event.Event{ID: strconv.Itoa(id)}, At: second(at)})
			}
		}
		if got := countUncalledFor(c.sink, arrivals, crashes); got != c.want {
			t.Errorf("%s: %d repeats are uncalled for, want %d", name, got, c.want)
		}
	}
}
