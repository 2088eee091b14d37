package durations_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const day = 24 * time.Hour

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// run is what a simulated duration may depend on.
type run struct {
	*rand.Rand
	at  time.Time
	age time.Duration
}

// noise is a log-normal factor with a median of 1.
func (r run) noise(sigma float64) float64 { return math.Exp(sigma * r.NormFloat64()) }

func (r run) on(factor float64, days ...time.Weekday) float64 {
	if slices.Contains(days, r.at.Weekday()) {
		return factor
	}
	return 1
}

// shapes give a run's duration as a multiple of its series's own.
var shapes = []struct {
	name     string
	isSteady bool
	factor   func(run) float64
}{
	{"steady, 10% noise", true, func(r run) float64 { return r.noise(0.1) }},
	{"steady, 20% noise", true, func(r run) float64 { return r.noise(0.2) }},
	{"log-normal, sigma 0.5", false, func(r run) float64 { return r.noise(0.5) }},
	{"log-normal, sigma 1", false, func(r run) float64 { return r.noise(1) }},
	{"Pareto, alpha 1.5", false, func(r run) float64 { return math.Exp(r.ExpFloat64() / 1.5) }},
	{"growing 1% a day", false, func(r run) float64 { return math.Pow(1.01, r.age.Hours()/24) * r.noise(0.1) }},
	{"weekends 10 times quicker", false, func(r run) float64 { return r.on(0.1, time.Saturday, time.Sunday) * r.noise(0.1) }},
	{"weekends 5 times slower", false, func(r run) float64 { return r.on(5, time.Saturday, time.Sunday) * r.noise(0.1) }},
	{"Sundays 10 times slower", false, func(r run) float64 { return r.on(10, time.Sunday) * r.noise(0.1) }},
}

func isUnusual(u durations.Usual, took time.Duration) bool {
	return u.IsKnown() && (took < u.Shortest || took > u.Longest)
}

// TestSimulatedSeries logs the figures that the manual gives.
func TestSimulatedSeries(t *testing.T) {
	for _, shape := range shapes {
		for _, plan := range []struct {
			period time.Duration
			series int
			span   time.Duration
		}{{day, 28, 365 * day}, {time.Hour, 3, 91 * day}} {
			random := rand.New(rand.NewPCG(1, 2))
			var runs, falseAlarms, caught float64
			for i := range plan.series {
				own := float64(61*time.Second) * math.Pow(240, random.Float64()) // from a minute to four hours
				var summary *state.Durations
				for age := time.Duration(0); age < plan.span; age += plan.period {
					at := epoch.AddDate(0, 0, i).Add(age)
					took := time.Duration(own * shape.factor(run{random, at, age})).Truncate(time.Second)
					usual := durations.UsualOf(summary)
					if usual.IsKnown() {
						runs++
					}
					if isUnusual(usual, took) {
						falseAlarms++
					}
					if usual.IsKnown() && 5*took > usual.Longest {
						caught++
					}
					summary = durations.Add(summary, took, at)
				}
			}
			t.Logf("%-26s every %-8s %5.0f runs, %.2f%% false alarms, %.1f%% caught at five times as long", shape.name, plan.period, runs, 100*falseAlarms/runs, 100*caught/runs)
			if runs == 0 || falseAlarms/runs >= 0.005 || shape.isSteady && caught/runs < 0.95 {
				t.Errorf("%s, every %s: want under 0.5%% false alarms, and 95%% caught if it is steady", shape.name, plan.period)
			}
		}
	}
}

// nightly is a series that runs once a day.
type nightly struct {
	summary *state.Durations
	days    int
}

// run returns how many of the runs were unusual.
func (n *nightly) run(count int, took time.Duration) (unusual int) {
	for range count {
		if isUnusual(durations.UsualOf(n.summary), took) {
			unusual++
		}
		n.summary = durations.Add(n.summary, took, epoch.AddDate(0, 0, n.days))
		n.days++
	}
	return unusual
}

func TestALastingChangeBecomesUsual(t *testing.T) {
	for _, after := range []time.Duration{time.Minute, 10 * time.Hour} {
		var series nightly
		series.run(100, time.Hour)
		unusual := series.run(60, after)
		if usual := durations.UsualOf(series.summary); unusual != 4 || usual.Median != after || usual.Longest != 3*after {
			t.Errorf("from 1h to %s: %d unusual runs, and then %+v", after, unusual, usual)
		}
	}
}

func TestAnOutlierDoesNotHideTheNext(t *testing.T) {
	var series nightly
	for range 10 {
		series.run(20, time.Hour)
		if series.run(1, 5*time.Hour)+series.run(1, time.Second) != 2 {
			t.Fatalf("on day %d, %+v is usual", series.days, durations.UsualOf(series.summary))
		}
	}
}

func TestSecondsOfDifferenceAreNeverUnusual(t *testing.T) {
	var series nightly
	if unusual := series.run(40, 0) + series.run(1, 50*time.Second) + series.run(80, 25*time.Second) + series.run(1, 0); unusual > 0 {
		t.Errorf("%d runs were unusual", unusual)
	}
}

func TestAddLeavesTheSavedSummaryAlone(t *testing.T) {
	var series nightly
	series.run(11, time.Hour)
	first, second := durations.Add(series.summary, time.Minute, epoch), durations.Add(series.summary, time.Second, epoch)
	if len(series.summary.Latest) != 11 || first.Latest[11] != 60 || second.Latest[11] != 1 {
		t.Errorf("got %v and %v from %v", first, second, series.summary)
	}
}
