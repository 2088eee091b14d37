package saved

import (
	"bytes"
	"compress/gzip"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/watcher/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rawPage string

func (p rawPage) MarshalBinary() ([]byte, error) { return []byte(p), nil }

// fixture returns the sinks' pages in the Secrets that a release with that format saved, sorted.
func fixture(t *testing.T, format int) (pages []string) {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("../../../test/e2e/testdata/state-format-%d.json", format))
	must(t, err)
	var secrets struct {
		Items []struct{ Data map[string][]byte }
	}
	must(t, json.Unmarshal(text, &secrets))
	for _, secret := range secrets.Items {
		for _, data := range secret.Data {
			if unzipper, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
				part, err := io.ReadAll(unzipper)
				must(t, err)
				if bytes.HasPrefix(part, []byte(`{"sink":`)) {
					pages = append(pages, string(part))
				}
			}
		}
	}
	slices.Sort(pages)
	return pages
}

func load(t *testing.T, pages []string, forPeople ...string) map[string]Sink {
	t.Helper()
	var raw []encoding.BinaryMarshaler
	for _, page := range pages {
		raw = append(raw, rawPage(page))
	}
	sinks, err := Load(raw, forPeople)
	must(t, err)
	return sinks
}

// save returns the pages sorted.
func save(t *testing.T, sinks map[string]Sink) (pages []string) {
	t.Helper()
	for name, sink := range sinks {
		for _, page := range sink.Pages(name) {
			text, err := page.MarshalBinary()
			must(t, err)
			pages = append(pages, string(text))
		}
	}
	slices.Sort(pages)
	return pages
}

func queued(s Sink) (all []queue.SavedEvent) {
	for _, page := range s.Queue.Pages {
		all = append(all, *page...)
	}
	return all
}

func eventOf(t *testing.T, saved queue.SavedEvent) (e event.Event) {
	t.Helper()
	text, err := saved.Body.MarshalJSON()
	must(t, err)
	must(t, json.Unmarshal(text, &e))
	return e
}

func TestTheEventsOfFormat1GetASeriesAndASeverity(t *testing.T) {
	events := queued(load(t, fixture(t, 1))["hook"])
	if len(events) != 202 {
		t.Fatalf("it has %d events", len(events))
	}
	severities := map[event.Type]event.Severity{}
	for _, saved := range events {
		e := eventOf(t, saved)
		if got := valueOf(e.Data.Series); got != (event.Series{Kind: event.SeriesJob, Name: e.Data.Job.Name}) {
			t.Errorf("%s has the series %+v", e.Subject, got)
		}
		severities[e.Type] = e.Data.Severity
	}
	if severities[event.JobFailed] != event.SeverityError || severities[event.JobStarted] != event.SeverityInfo {
		t.Errorf("the severities are %v", severities)
	}
}

func TestARunOfFormat2JoinsTheSeriesOfItsCronJob(t *testing.T) {
	failure := eventOf(t, queued(load(t, fixture(t, 2))["callbacks"])[1])
	if got := valueOf(failure.Data.Series); got != (event.Series{Kind: event.SeriesCronJob, Name: "report", ConsecutiveFailures: 1}) {
		t.Errorf("its series is %+v", got)
	}
}

func TestSlacksNotesOfFormat2BecomeAlertsAndKeepTheirThreads(t *testing.T) {
	chat := load(t, fixture(t, 2))["chat"]
	alerts, notes := *chat.Alerts[0], *chat.Notes[0]
	var got []string
	for _, name := range slices.Sorted(maps.Keys(alerts)) {
		state := alerts[name]
		var thread struct{ Thread struct{ TS string } }
		must(t, json.Unmarshal(notes[state.Told.Key].Value, &thread))
		words := []string{fmt.Sprintf("%s %s %s, was %.23s, until %s:", name, state.Told.Audience, thread.Thread.TS, state.Told.Was, state.ExpiresAt.Format("2006-01-02"))}
		for _, trouble := range state.Troubles {
			e := trouble.Event
			words = append(words, fmt.Sprintf("%s of a %s at %s %.8s", e.Type.Short(), e.Data.Series.Kind, state.LastTold[e.Type].Format("15:04:05"), trouble.Runs))
		}
		got = append(got, strings.Join(words, " "))
	}
	want := []string{
		"fixture/hung #alerts 1798219479.000001, was Job fixture/hung is stu, until 2028-01-29: job.stuck of a Job at 17:24:39 [a0e19303]",
		"fixture/report #alerts 1798219479.000002, was Job fixture/run failed , until 2028-01-29: " +
			"cronjob.missed of a CronJob at 17:24:40 [] job.failed of a CronJob at 17:24:39 []",
		"fixture/retries #alerts 1798219486.000005, was Job fixture/retries is , until 2028-01-29: job.overdue of a Job at 17:24:46 [5061cb2a]",
		"fixture/typo #alerts 1798219480.000003, was Job fixture/typo is stu, until 2028-01-29: job.stuck of a Job at 17:24:39 [a7206a9e]",
	}
	if !slices.Equal(got, want) || len(notes) != len(want) {
		t.Errorf("it has %d notes, and these alerts:\n%s", len(notes), strings.Join(got, "\n"))
	}
}

func TestOnlyWhatThePolicyHasNotSeenIsRoutedAgain(t *testing.T) {
	for _, c := range []struct {
		format    int
		sink      string
		forPeople bool
		want      int
	}{
		{1, "hook", true, 201}, // and not its dead letter
		{2, "callbacks", true, 2},
		{2, "callbacks", false, 0},
		{3, "down", true, 0},
	} {
		forPeople := map[bool]string{true: c.sink}[c.forPeople]
		events := queued(load(t, fixture(t, c.format), forPeople)[c.sink])
		if got := len(slices.DeleteFunc(events, func(e queue.SavedEvent) bool { return !e.Unrouted })); got != c.want {
			t.Errorf("%+v: %d events are routed again", c, got)
		}
	}
}

func TestFormat3IsSavedAsItWasLoaded(t *testing.T) {
	pages := fixture(t, 3)
	if got := save(t, load(t, pages, "chat", "pager", "held")); !slices.Equal(got, pages) {
		t.Errorf("it is saved as:\n%s", strings.Join(got, "\n"))
	}
}

func TestASecondLoadMigratesNothing(t *testing.T) {
	for format := 1; format <= 2; format++ {
		once := save(t, load(t, fixture(t, format)))
		if twice := save(t, load(t, once)); !slices.Equal(once, twice) {
			t.Errorf("format %d has changed again, to:\n%s", format, strings.Join(twice, "\n"))
		}
	}
}

func TestAnEventThatTwoSinksHaveSavedIsInMemoryOnce(t *testing.T) {
	sinks := load(t, fixture(t, 1))
	if a, b := queued(sinks["hook"])[0].Body, queued(sinks["retired"])[0].Body; a != b || a.Subject != "fixture/rejected" {
		t.Errorf("the sinks have %p and %p, about %s", a, b, a.Subject)
	}
}
