package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestMain(m *testing.M) {
	becomeFloorIfAsked()
	os.Exit(m.Run())
}

func TestEveryScenarioRunsAtATinySize(t *testing.T) {
	opts, err := parse(strings.Fields("-scale 0.002 -runs 1 -times 2"))
	if err != nil {
		t.Fatal(err)
	}
	r, err := run(t.Context(), opts, func(string) {})
	t.Log(r)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{
		"4 Jobs a second to a webhook: median", "4 Jobs a second to JetStream: p99", "4 Jobs a second to a watch on the bucket: median", "8 Jobs fail at once: slowest",
		"8 Jobs fail, to a receiver that takes 50ms: rate", "40 unfinished Jobs: a new leader is caught up",
		"40 Pods of no Job: peak RSS, against 4", "Relist over 80 finished Jobs: peak RSS, against 40",
		"SQLite with 400 runs: p95 of the page's timeline, against 200", "PostgreSQL with 200 runs: size of the page's overview",
		"SQLite with 400 runs: stored", "PostgreSQL with 400 runs: p95 of runs of a series, against 200",
		"4 Jobs a second to a webhook, with a history in SQLite: median", "4 Jobs a second to a webhook, with a history in PostgreSQL: median",
		"2 waits and 2 streams, SQLite: a stream's median", "2 waits and 2 streams, PostgreSQL: a wait's median, against the webhook's",
		"4 Jobs a second to a webhook, with a history in SQLite and every sink for people: p99", "80 unfinished Jobs, as they fail: API bytes written",
		"First start over 1 large Jobs: peak RSS", "Two backlogs, restored and drained: peak RSS", "20 CronJobs, 2 due at once: the latest timer",
		"1 listed namespaces, idle: a Job from the gap of a failover is told", "Audit of 80 finished Jobs: time, against 40",
		"1 events wait for a quick receiver: from its return to the last",
		"30 alerts, six sinks for people: peak RSS", "30 alerts, six sinks for people, after a restart: open",
		"A company for 4s: p99", "A company for 4s: saved state in the last quarter, against the third", "A company: writes with six sinks for people, against none",
		"A company of 2 times the size, against one: CPU time", "Every limit at once, after a restart: waiting for the sinks",
		"Every limit at once: events in the backlog of the sink history",
		"12 Jobs fail in one namespace: the slowest page for another",
		"4 Workflows a second to a webhook: median", "4 running Workflows of 500 kB: peak RSS",
	} {
		if figure := r.median(name); !(figure > 0) {
			t.Errorf("%s is %v", name, figure)
		}
	}
	if r.delivery.failures == r.delivery.causeless {
		t.Error("no failure had a cause, so the seeded Pods are not their Jobs'")
	}
}

func TestTallyNoticesEachFault(t *testing.T) {
	body := func(job string, eventType event.Type, data string) string {
		return fmt.Sprintf(`{"type":%q,"subject":"bench/%s","data":{%s}}`, eventType, job, data)
	}
	started, failed := body("a", event.JobStarted, ""), body("a", event.JobFailed, `"cause":{"reason":"Error"}`)
	for name, c := range map[string]struct {
		bodies []string
		want   tally
		passes bool
	}{
		"whole":        {[]string{started, failed}, tally{failures: 1}, true},
		"repeat":       {[]string{started, failed, started}, tally{failures: 1, repeated: 1}, true},
		"no cause":     {[]string{started, body("a", event.JobFailed, "")}, tally{failures: 1, causeless: 1}, true},
		"missing":      {[]string{started, started}, tally{missing: 1, repeated: 1}, false},
		"out of order": {[]string{failed, started}, tally{failures: 1, disordered: 1}, false},
		"wrong":        {[]string{started, body("a", event.JobLost, "")}, tally{missing: 1, uncalledFor: 1}, false},
		"an old Job":   {[]string{started, failed, body("old", event.JobFailed, "")}, tally{failures: 1, uncalledFor: 1}, false},
	} {
		in := startInbox()
		in.expect(oneOff("a"), event.JobStarted, event.JobFailed)
		for _, body := range c.bodies {
			in.take([]byte(body))
		}
		in.Close()
		var got tally
		got.add(in.tally())
		c.want.expected = 2
		if got != c.want || (got.check() == nil) != c.passes {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, got.check(), c.want)
		}
	}
}

func TestARowIsJudgedByItsMedians(t *testing.T) {
	r := &report{progress: func(string) {}}
	for _, figure := range []float64{30, 10, 11} {
		r.add("near", "ms", figure, 10, within(1.1))
		r.add("far", "ms", figure, 5, atMost(10).or(within(2)))
	}
	for _, want := range []string{
		"| near | 11 ms | 10 ms | 1.10 | 3 (10 to 30) | ≤ 1.1x | yes |",
		"| far | 11 ms | 5 ms | 2.20 | 3 (10 to 30) | ≤ 10 or ≤ 2x | **no** |",
	} {
		if !strings.Contains(r.String(), want) {
			t.Errorf("no %q in\n%s", want, r)
		}
	}
}

func TestAScaleMustBeANumberAboveZero(t *testing.T) {
	for _, scale := range []string{"0", "-1", "NaN", "Inf"} {
		if _, err := parse([]string{"-scale", scale}); err == nil {
			t.Errorf("-scale %s passes", scale)
		}
	}
}
