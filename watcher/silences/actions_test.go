package silences

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

const savedRevision = 1000

func openAlert(id, namespace string, kind event.SeriesKind, name string) *event.AlertDetail {
	return &event.AlertDetail{
		Alert:      event.Alert{ID: id, Namespace: namespace, Series: event.AlertSeries{Kind: kind, Name: name}},
		Conditions: []event.Condition{{Began: 10}}, Opened: 10,
	}
}

func sampleOverview() status.Overview {
	deleted := func(name string) event.SeriesKey {
		return event.SeriesKey{Namespace: "data", Kind: event.SeriesCronJob, Name: name}
	}
	return status.Overview{
		Revision: savedRevision,
		Alerts: []*event.AlertDetail{
			openAlert("a1", "web", event.SeriesCronJob, "certs"), openAlert("a2", "web", event.SeriesHook, "certs"),
			openAlert("a3", "web", event.SeriesJob, "migrate"), openAlert("a4", "data", event.SeriesCronJob, "stale"),
		},
		Promises: map[event.SeriesKey]time.Time{deleted("stale"): time.UnixMicro(5), deleted("fresh"): time.UnixMicro(5)},
	}
}

// left names the alerts that nobody has dealt with, and the promises.
func left(o status.Overview) string {
	var names []string
	for _, alert := range o.Alerts {
		if alert.Acknowledged == nil {
			names = append(names, alert.ID)
		}
	}
	for key := range o.Promises {
		names = append(names, key.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestARequestReachesOnlyWhatItNames(t *testing.T) {
	for request, want := range map[Request]string{
		{Verb: event.VerbAcknowledge, Target: "web/migrate"}:                "a1 a2 a4 fresh stale",
		{Verb: event.VerbResolve, Target: "a2"}:                             "a1 a3 a4 fresh stale",
		{Verb: event.VerbResolve, Target: "web/certs", Kind: "cronjob"}:     "a2 a3 a4 fresh stale",
		{Verb: event.VerbResolve, Target: "web/*"}:                          "a4 fresh stale",
		{Verb: event.VerbAcknowledge, Target: "*/*", Kind: "CronJob"}:       "a2 a3 fresh stale",
		{Verb: event.VerbResolve, Target: "data/fresh"}:                     "a1 a2 a3 a4 stale",
		{Verb: event.VerbResolve, Target: "a4"}:                             "a1 a2 a3 fresh",
		{Verb: event.VerbResolve, Target: "web/certs"}:                      "kinds CronJob and Hook; say which one with --kind",
		{Verb: event.VerbAcknowledge, Target: "data/fresh"}:                 `no open alert matches "data/fresh";`,
		{Verb: event.VerbResolve, Target: "web"}:                            `no open alert matches the ID "web";`,
		{Verb: event.VerbResolve, Target: "*"}:                              `no open alert matches the ID "*";`,
		{Verb: event.VerbAcknowledge, Target: "web/migrate", Kind: "Named"}: `no open alert matches "web/migrate" of the kind Named;`,
	} {
		saved := sampleOverview()
		action, _, err := request.plan(saved)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", request, err, want)
		} else if got := left(after(saved, []status.Action{action})); err == nil && got != want {
			t.Errorf("%+v leaves %q, want %q", request, got, want)
		}
		if left(saved) != left(sampleOverview()) {
			t.Errorf("%+v has changed the saved state", request)
		}
	}
}

func TestABadRequestIsRefused(t *testing.T) {
	for request, want := range map[Request]string{
		{Verb: event.VerbResolve}:                                                            "name an alert",
		{Verb: event.VerbResolve, Target: "web/"}:                                            "names no series",
		{Verb: event.VerbResolve, Target: "/certs"}:                                          "can match no namespace",
		{Verb: event.VerbResolve, Target: "web/["}:                                           "can match no series",
		{Verb: event.VerbResolve, Target: "web/Job/seed"}:                                    "can match no series",
		{Verb: event.VerbResolve, Target: "a1", Comment: strings.Repeat("x", maxEntryBytes)}: "shorten the comment",
	} {
		if err := request.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", request.Target, err, want)
		}
	}
}

func TestOnlyActionsWhoseEffectIsSavedAreDropped(t *testing.T) {
	saved := sampleOverview()
	saved.Alerts[2].Acknowledged = &event.Mark{By: "alice"}
	data := map[string]string{"silence": "{namespace: web, endsAt: 2999-01-01T00:00:00Z}", actionPrefix + "unread": "{action: snooze}"}
	for name, action := range map[string]status.Action{
		"acknowledged":   {Verb: event.VerbAcknowledge, Namespace: "web", Series: "migrate", Revision: 20},
		"resolved":       {Verb: event.VerbResolve, Namespace: "web", Series: "seed", Revision: savedRevision},
		"opened-again":   {Verb: event.VerbResolve, Namespace: "web", Series: "certs", Revision: 9},
		"pending":        {Verb: event.VerbResolve, Namespace: "web", Series: "certs", Revision: 20},
		"promise":        {Verb: event.VerbResolve, Namespace: "data", Series: "fresh", Revision: 20},
		"of-later-state": {Verb: event.VerbResolve, Namespace: "web", Series: "seed", Revision: savedRevision + 1},
	} {
		if err := put(data, actionPrefix+name, action); err != nil {
			t.Fatal(err)
		}
	}
	dropSpent(data, saved)
	got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(data)), " "), actionPrefix, "")
	if want := "of-later-state pending promise unread silence"; got != want {
		t.Errorf("it keeps %q, want %q", got, want)
	}
}

func TestTheConfigMapStaysWithinItsLimitsAndSilencesLeaveRoomForActions(t *testing.T) {
	fill := func(data map[string]string, add func(key string) error) (count, size int) {
		for ; ; count++ {
			if err := add(fmt.Sprint(count)); errors.Is(err, ErrFull) {
				break
			}
		}
		for _, value := range data {
			size += len(value)
		}
		return count, size
	}
	data, comment := map[string]string{}, strings.Repeat("x", maxEntryBytes-100)
	if count, _ := fill(data, func(key string) error { return put(data, key, Silence{Comment: comment}) }); count != maxSilences {
		t.Errorf("%d silences fit", count)
	}
	if count, size := fill(data, func(key string) error { return put(data, actionPrefix+key, status.Action{Comment: comment}) }); count < 20 || size > 1<<20 {
		t.Errorf("%d actions fit beside them, in %d bytes", count, size)
	}
	clear(data)
	if count, _ := fill(data, func(key string) error { return put(data, actionPrefix+key, status.Action{}) }); count != maxActions {
		t.Errorf("%d small actions fit", count)
	}
}

func TestTheMarksChangeOnlyWithTheConfigMapsMeaning(t *testing.T) {
	w := (&Store{}).NewWatcher(slog.New(slog.DiscardHandler))
	data := map[string]string{
		// Silences had no author at first.
		"x7k2p4mq":         `{"namespace":"web","series":"certs","selector":"a=b","comment":"why","createdAt":"2026-01-01T00:00:00Z","endsAt":"2999-01-01T00:00:00Z"}`,
		"by-hand":          "{namespace: data, by: alice, endsAt: 2999-02-01T00:00:00Z}",
		actionPrefix + "a": `{"action":"ack","namespace":"web","series":"certs","kind":"Hook","revision":1798699561000001,"by":"bob","at":"2026-01-01T00:00:00Z"}`,
	}
	w.noteChange(data)
	marks := w.Marks()
	if len(marks.Silences) != 2 || marks.Silences[0].Comment != "why" || marks.Silences[0].CreatedAt.Year() != 2026 || marks.Silences[1].By != "alice" ||
		len(marks.Actions) != 1 || marks.Actions[0].Revision != 1798699561000001 {
		t.Fatalf("got %+v", marks)
	}
	data["typo"] = "{namespac: web}"
	if w.noteChange(data); w.Marks() != marks {
		t.Error("a value without effect has changed the marks")
	}
	delete(data, actionPrefix+"a")
	if w.noteChange(data); len(w.Marks().Actions) != 0 || len(marks.Actions) != 1 {
		t.Errorf("the marks are %+v, and the former ones %+v", w.Marks(), marks)
	}
}

func TestAPendingResolveLeavesAnAlertThatHasNewerTrouble(t *testing.T) {
	saved := sampleOverview()
	saved.Alerts[0].Conditions = append(saved.Alerts[0].Conditions, event.Condition{Began: savedRevision + 1})
	resolve := status.Action{Verb: event.VerbResolve, Namespace: "web", Series: "*", Revision: savedRevision}
	if got := left(after(saved, []status.Action{resolve})); got != "a1 a4 fresh stale" {
		t.Errorf("it leaves %q", got)
	}
}

func TestTextThatCouldNotBeReadBackIsNotSaved(t *testing.T) {
	for comment, want := range map[string]error{"on it \uffff": ErrInvalid, "on it 👀": nil} {
		if err := put(map[string]string{}, "id", Silence{Comment: comment}); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", comment, err, want)
		}
	}
}
