package historyreport

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const hostile = "a\x1b[2J\u009b\u202e\U000e0041\tb\nc é"

func TestAJobsTextCannotSteerTheTerminal(t *testing.T) {
	given := run{Cluster: "eu", Job: event.Job{Namespace: "a", Name: "one"}, Series: event.Series{Name: hostile}, Cause: event.Cause{Reason: hostile, ExitCode: new(int32(3))}}
	raw, err := json.MarshalIndent(given, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	var line, table strings.Builder
	if err := printJSON(&line, raw); err != nil {
		t.Fatal(err)
	}
	if err := printTable(&table, []run{given, {Cluster: "us"}}, "a"); err != nil {
		t.Fatal(err)
	}
	for text, lines := range map[string]int{line.String(): 1, table.String(): 3} {
		if strings.ContainsAny(text, "\x1b\u009b\u202e\U000e0041\t") || strings.Count(text, "\n") != lines {
			t.Errorf("it prints %q", text)
		}
	}
	var back run
	err = json.Unmarshal([]byte(line.String()), &back)
	if err != nil || back.Series.Name != hostile {
		t.Errorf("the JSON has %q (%v), and so has changed the text", back.Series.Name, err)
	}
	if !strings.HasPrefix(table.String(), "CLUSTER  NAME") || !strings.Contains(table.String(), "c é (exit code 3)\n") {
		t.Errorf("the table is\n%s", &table)
	}
}

func TestARunUnderWayHasItsDurationSoFarAndSaysIfItIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now().Add(-90 * time.Second).Format(time.RFC3339)
		var runs []run
		err := json.Unmarshal([]byte(`[
			{"job": {"name": "a", "outcome": "unfinished", "startedAt": "`+began+`"}, "stuck": true, "cause": {"reason": "ErrImagePull"}},
			{"job": {"name": "b", "outcome": "unfinished"}, "stuck": true},
			{"job": {"name": "w", "outcome": "failed"}, "withheld": ["list pods"]},
			{"job": {"name": "x", "outcome": "failed"}, "withheld": ["list cronjobs"]},
			{"job": {"name": "c", "outcome": "unknown", "startedAt": "`+began+`"}}]`), &runs)
		var table strings.Builder
		if err == nil {
			err = printTable(&table, runs, "shop")
		}
		const want = "NAME  SERIES  OUTCOME     DURATION  AGE  CAUSE\n" +
			"a     -       unfinished  90s       -    stuck: ErrImagePull\n" +
			"b     -       unfinished  -         -    stuck\n" +
			"w     -       failed      -         -    (withheld)\n" +
			"x     -       failed      -         -    -\n" +
			"c     -       unknown     -         -    -\n"
		if err != nil || table.String() != want {
			t.Errorf("the table is (%v)\n%s", err, &table)
		}
	})
}

func TestSeriesOfOneNameAreToldApartAndAnUnrecordedEndSaysSo(t *testing.T) {
	var table strings.Builder
	err := printTable(&table, []run{
		{Job: event.Job{Name: "a", Outcome: event.OutcomeUnknown}, Series: event.Series{Kind: event.SeriesCronJob, Name: "backup"}, Reason: "Unrecorded"},
		{Job: event.Job{Name: "b", Outcome: event.OutcomeUnknown}, Series: event.Series{Kind: event.SeriesJob, Name: "backup"}},
		{Job: event.Job{Name: "c", Outcome: event.OutcomeSucceeded}, Series: event.Series{Kind: event.SeriesJob, Name: "other"}},
	}, "shop")
	const want = "NAME  SERIES            OUTCOME    DURATION  AGE  CAUSE\n" +
		"a     backup (CronJob)  unknown    -         -    (its end is not on record)\n" +
		"b     backup (Job)      unknown    -         -    -\n" +
		"c     other             succeeded  -         -    -\n"
	if err != nil || table.String() != want {
		t.Errorf("the table is (%v)\n%s", err, &table)
	}
}

func TestASlowRunIsMarked(t *testing.T) {
	if got := (run{Job: event.Job{DurationSeconds: new(int64(10800))}, Pace: "slow"}).duration(); got != "3h (slow)" {
		t.Errorf("its duration is %q", got)
	}
}
