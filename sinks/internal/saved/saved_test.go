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

	"github.com/jobherald/jobherald/sinks/internal/notify"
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
	log, notes := *chat.Log[0], *chat.Notes[0]
	var got []string
	for _, name := range slices.Sorted(maps.Keys(log)) {
		entry := log[name]
		var thread struct{ Thread struct{ TS string } }
		must(t, json.Unmarshal(notes[entry.Key].Value, &thread))
		words := []string{fmt.Sprintf("%s %s %s:", name, entry.Audience, thread.Thread.TS)}
		for _, n := range chat.Migrated {
			if n.Data.SeriesKey().String() == name {
				words = append(words, fmt.Sprintf("%s at %s, %.23s", n.Type.Short(), n.Time.Format("15:04:05"), n.Data.Summary))
			}
		}
		got = append(got, strings.Join(words, " "))
	}
	want := []string{
		"fixture/CronJob/report #alerts 1798219479.000002: cronjob.missed at 17:24:40, Job fixture/run failed  job.failed at 17:24:39, Job fixture/run failed ",
		"fixture/Job/hung #alerts 1798219479.000001: job.stuck at 17:24:39, Job fixture/hung is stu",
		"fixture/Job/retries #alerts 1798219486.000005: job.overdue at 17:24:46, Job fixture/retries is ",
		"fixture/Job/typo #alerts 1798219480.000003: job.stuck at 17:24:39, Job fixture/typo is stu",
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

func TestFormat3KeepsAllButItsAlertsAsTheyWere(t *testing.T) {
	isOfAlerts := func(page string) bool {
		return strings.Contains(page, `","alerts":{`) || strings.Contains(page, `","log":{`)
	}
	pages := fixture(t, 3)
	if got := save(t, load(t, pages, "chat", "pager", "held")); !slices.Equal(slices.DeleteFunc(got, isOfAlerts), slices.DeleteFunc(pages, isOfAlerts)) {
		t.Errorf("it is saved as:\n%s", strings.Join(got, "\n"))
	}
}

func TestTheAlertsOfFormat3KeepTheKeysThatTheyWereOpenedWith(t *testing.T) {
	sinks := load(t, fixture(t, 3), "chat", "pager", "held")
	troubles := map[string]bool{}
	for _, n := range Migrated(sinks) {
		troubles[n.Data.SeriesKey().String()+" "+string(n.Type)] = true
	}
	log := *sinks["pager"].Log[0]
	for name, entry := range log {
		parts := strings.Split(name, "/")
		if !strings.HasSuffix(entry.Key, "/"+parts[0]+"/"+parts[2]) || entry.OpenID == "" {
			t.Errorf("%s has become %+v", name, entry)
		}
		for _, told := range entry.Told {
			if !troubles[name+" "+string(told.Type)] {
				t.Errorf("the watcher is not given the %s of %s", told.Type, name)
			}
		}
	}
	if len(log) < 2 {
		t.Errorf("the pager has %d alerts", len(log))
	}
}

func TestTheAlertsOfASinkThatHadLeftTheConfigAreNotTakenOver(t *testing.T) {
	pages := fixture(t, 3)
	for i := range pages {
		pages[i] = strings.Replace(pages[i], `{"sink":"chat","standing":{`, `{"sink":"chat","standing":{"removed":true,`, 1)
	}
	sinks := load(t, pages)
	if chat, pager := sinks["chat"], sinks["pager"]; len(chat.Migrated) > 0 || len(chat.Log) == 0 || len(pager.Migrated) != 4 {
		t.Errorf("the removed sink gives %d events and has %d pages of log, and the other gives %d", len(chat.Migrated), len(chat.Log), len(pager.Migrated))
	}
}

func TestSlacksThreadsOfFormat3AreUnderTheKeysOfItsLog(t *testing.T) {
	chat, threads := load(t, fixture(t, 3), "chat")["chat"], 0
	for _, entry := range *chat.Log[0] {
		for _, notes := range chat.Notes {
			threads += bytes.Count((*notes)[entry.Key].Value, []byte(`"ts":`))
		}
	}
	if threads != 3 {
		t.Errorf("%d of its 3 alerts have their thread", threads)
	}
}

func TestASecondLoadMigratesNothing(t *testing.T) {
	for format := 1; format <= 4; format++ {
		once := save(t, load(t, fixture(t, format)))
		if twice := save(t, load(t, once)); !slices.Equal(once, twice) {
			t.Errorf("format %d has changed again, to:\n%s", format, strings.Join(twice, "\n"))
		}
	}
}

func TestOnlySinksThatWereToldTheSameShareAnEntry(t *testing.T) {
	sinks := load(t, fixture(t, 4))
	entryOf := func(sink string) *notify.Entry { return (*sinks[sink].Log[0])["fixture/CronJob/backup"] }
	if pager, held, chat := entryOf("pager"), entryOf("held"), entryOf("chat"); pager != held || chat.Audience != "#alerts" || pager.Audience != "" {
		t.Errorf("the sinks have %p, %p and %p: %+v and %+v", pager, held, chat, pager, chat)
	}
}

func TestAnEventThatTwoSinksHaveSavedIsInMemoryOnce(t *testing.T) {
	sinks := load(t, fixture(t, 1))
	if a, b := queued(sinks["hook"])[0].Body, queued(sinks["retired"])[0].Body; a != b || a.Subject != "fixture/rejected" {
		t.Errorf("the sinks have %p and %p, about %s", a, b, a.Subject)
	}
}
