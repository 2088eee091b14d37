package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// paged is an install that also pages through PagerDuty.
type paged struct {
	onCall
	pagerDuty *pagerdutyapi.Server
}

func newPaged(t *testing.T) paged {
	o := newOnCall(t)
	return paged{o, addPagerDuty(o.Env, "pagerduty")}
}

func addPagerDuty(e *harness.Env, name string) *pagerdutyapi.Server {
	server := pagerdutyapi.Start()
	e.Sinks = append(e.Sinks, server.Sink(name))
	e.Cleanup(func() {
		server.Close()
		if invalid := server.Invalid(); len(invalid) > 0 {
			e.Errorf("these broke PagerDuty's rules: %q", invalid)
		}
	})
	return server
}

// newIdleCronJob returns one whose runs the test makes.
func newIdleCronJob(e *harness.Env, name string) *batchv1.CronJob {
	return e.NewCronJob(e.Namespace, name, batchv1.CronJobSpec{Schedule: "@yearly", FailedJobsHistoryLimit: new(int32(10))})
}

// neverStarts makes a foreign Job stuck after a second.
var neverStarts = jobs.Annotated("jobherald/start-within", "1s")

// alerts returns what `alert list` shows, by "kind/name".
func (o onCall) alerts() map[string]event.Alert {
	o.Helper()
	got := o.ExecAsAdmin("alert", "list", "-o", "json")
	var list []event.Alert
	if err := json.Unmarshal([]byte(got.Stdout), &list); err != nil || got.Code != 0 {
		o.Fatalf("alert list gives %+v: %v", got, err)
	}
	byName := map[string]event.Alert{}
	for _, alert := range list {
		byName[string(alert.Series.Kind)+"/"+alert.Series.Name] = alert
	}
	return byName
}

// awaitIncidents waits until just these are open, each as "kind/name".
func awaitIncidents(e *harness.Env, server *pagerdutyapi.Server, want ...string) {
	e.Helper()
	e.Until("the incidents", func() error {
		var got []string
		for _, key := range server.Open() {
			got = append(got, strings.SplitN(key, "/", 3)[2])
		}
		slices.Sort(got)
		return await.That(slices.Equal(got, slices.Sorted(slices.Values(want))), "they are %q, want %q", got, want)
	})
}

// awaitOpen waits until PagerDuty and `alert list` agree on just these.
func (p paged) awaitOpen(want ...string) (alerts map[string]event.Alert) {
	p.Helper()
	awaitIncidents(p.Env, p.pagerDuty, want...)
	p.Until("the alerts", func() error {
		alerts = p.alerts()
		isMissing := func(name string) bool { return alerts[name].ID == "" }
		return await.That(len(alerts) == len(want) && !slices.ContainsFunc(want, isMissing), "they are %+v, want %q", alerts, want)
	})
	return alerts
}

// awaitRequests waits until PagerDuty has had just these actions for one "kind/name".
func (p paged) awaitRequests(name, want string) {
	p.Helper()
	p.Until("the requests about "+name, func() error {
		var got []string
		for _, request := range p.pagerDuty.Events() {
			if strings.HasSuffix(request.DedupKey, "/"+name) {
				got = append(got, request.Action)
			}
		}
		return await.That(strings.Join(got, " ") == want, "they are %q, want %q", got, want)
	})
}

// awaitEnd waits until the webhook for people has been told that the alert of a series has ended for this reason.
func (o onCall) awaitEnd(series, reason string) {
	o.Helper()
	o.Until("the end of "+series, func() error {
		var got []string
		for _, told := range o.pager.Events() {
			if told.Data.SeriesName() == series {
				got = append(got, fmt.Sprintf("%s %s", told.Type.Short(), told.Data.Reason))
			}
		}
		return await.That(slices.Contains(got, "alert.ended "+reason), "it was told %q, and not %s", got, reason)
	})
}

func awaitChat(e *harness.Env, slack *slackapi.Server, texts ...string) {
	e.Helper()
	e.Until("the chat", func() error {
		var shown []string
		for _, m := range slack.Messages() {
			shown = append(shown, m.Shown())
		}
		hasAll := func(message string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(message, text) })
		}
		return await.That(slices.ContainsFunc(shown, hasAll), "none of these has %q: %q", texts, shown)
	})
}
