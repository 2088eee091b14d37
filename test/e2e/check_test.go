package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/slackapi"
)

func TestCheckJobExplainsWhereARealJobsEventsWouldGo(t *testing.T) {
	e := harness.New(t)
	slack := e.AddSlack(fmt.Sprintf(`teams: [{namespaces: [%s], channel: "#data"}]`, e.Namespace))
	e.Sinks = append(e.Sinks, e.NewBroker().Sink("bus"),
		"{name: elsewhere, match: {namespaces: [billing]}, console: {}}", "{name: labelled, match: {selector: team=billing}, console: {}}",
		"{name: oom, match: {expr: data.cause.exitCode == 137}, console: {}}",
		fmt.Sprintf(`{name: callbacks, webhook: {callbacks: [{namespaces: [%s], prefix: "%s/jobs/"}]}}`, e.Namespace, e.Hook.URL))
	job := e.Create(jobs.Real(e.Namespace, "export", "3",
		jobs.Annotated("jobherald/slack-channel", "#board"), jobs.Annotated("jobherald/callback", e.Hook.URL+"/jobs/1?key=planted")))
	e.Create(jobs.Foreign(e.Namespace, "muted", jobs.Annotated("jobherald/mute-until", "2999-01-01T00:00:00Z")), jobs.FailedNow())
	e.Create(jobs.Foreign(e.Namespace, "not-muted", jobs.Annotated("jobherald/mute-until", "2h")), jobs.FailedNow())
	e.Create(jobs.Foreign(e.Namespace, "ignored", jobs.Annotated("jobherald/ignore", "true")), jobs.FailedNow())
	e.AwaitJob(job, func(job *batchv1.Job) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed })
	})
	check := func(job string) harness.Result {
		return e.ExecAsAdmin("check", "--config", e.WriteConfig(), "--job", job)
	}

	got := check(e.Namespace + "/export")
	t.Log(got.Stdout)
	e.WantResult(got, 0,
		"job.failed: Job "+e.Namespace+"/export failed",
		"sink hook: would be sent\n",
		"sink chat: would be sent to #data (jobherald/slack-channel names a channel that is not allowed",
		"sink bus: would be sent to jobherald.test."+e.Namespace+"._.export.job.failed",
		"sink elsewhere: would not be sent: match.namespaces", "sink labelled: would not be sent: match.selector", "sink oom: would not be sent: match.expr is false",
		"sink callbacks: would be sent to "+e.Hook.URL+"/jobs/1\n",
		"payload for chat:", "Cause: Error, exit code 3", "payload for hook, bus, callbacks:", `"exitCode": 3`)
	if strings.Contains(got.Stdout, "planted") || strings.Contains(got.Stdout, slack.Token) {
		e.Error("the output has a secret")
	}
	e.WantResult(check(e.Namespace+"/muted"), 0, "sink chat: would not be sent: jobherald/mute-until quiets it until 2999-01-01", "sink hook: would be sent")
	e.WantResult(check(e.Namespace+"/not-muted"), 0, "jobherald/mute-until must be a time", "value=2h", "sink chat: would be sent")
	ignored := check(e.Namespace + "/ignored")
	e.WantResult(ignored, 0)
	harness.WantEqual(e, "what is said of an ignored Job", ignored.Stdout,
		"No sink gets its events, because it, its Pod template or its CronJob has the annotation jobherald/ignore\n")
	e.WantResult(check(e.Namespace+"/absent"), 4, "absent")
	e.WantResult(check("a/b/c"), 2, "names no Job")
	harness.WantEqual(e, "the number of things sent", len(slack.Messages())+len(e.Hook.Events()), 0)
}

func TestCheckSendExplainsSlacksRefusals(t *testing.T) {
	e := harness.New(t)
	slack := e.AddSlack(`teams: [{namespaces: [data], channel: "#data"}]`)
	slack.AddChannel("#data", false)
	e.Sinks = append(e.Sinks, fmt.Sprintf(`{name: callbacks, webhook: {callbacks: [{namespaces: [a], prefix: %q}]}}`, e.Hook.URL))
	send := func() harness.Result { return e.Exec("check", "--config", e.WriteConfig(), "--send") }
	e.WantResult(send(), 1, "sink chat: FAILED", "invite the bot: in #data, type /invite", "sink callbacks: not tried")
	slack.Invite("#data")
	e.WantResult(send(), 0, "sink chat: ok, to #alerts, #data")
	slack.Refuse(func(slackapi.Message) *slackapi.Refusal { return &slackapi.Refusal{Code: "missing_scope"} })
	e.WantResult(send(), 1, "add the chat:write scope")
}

func TestARoutingAnnotationThatNoSinkHonoursIsShown(t *testing.T) {
	e := harness.New(t)
	e.Sinks = []string{
		fmt.Sprintf(`{name: chat, slack: {token: "${NOT_SET_HERE}", channel: "#a", teams: [{namespaces: [%s], allowChannels: ["#data-*"]}]}}`, e.Namespace),
		`{name: mail, match: {selector: tier=gold}, email: {server: "mail:25", from: a@example.com, to: [b@example.com], teams: [{namespaces: ["*"], allowDomains: [example.com]}]}}`,
	}
	channel, address := jobs.Annotated("jobherald/slack-channel", "#data-etl"), jobs.Annotated("jobherald/email", "ana@example.com")
	e.Create(jobs.Foreign(e.Namespace, "honoured", channel, address, jobs.Labelled("tier", "gold")))
	e.Create(jobs.Foreign(e.Namespace, "lost", address, jobs.Annotated("jobherald/slack-channel", "#board"), jobs.Annotated("jobherald/slack-mention", "U0123ABCD"),
		jobs.Annotated("jobherald/callback", "https://api.example.com/?key=planted")))
	check := func(job string) harness.Result {
		return e.Exec(e.AsAdmin("check", "--config", e.WriteConfig(), "--no-secrets", "--job", job)...)
	}
	audit := e.Exec(e.AsAdmin("audit", "--config", e.WriteConfig(), "--kind", "invalid-annotation")...)
	for _, annotation := range []string{"callback", "slack-channel", "slack-mention", "email"} {
		e.WantResult(check("lost"), 0, "Warning: no sink honours jobherald/"+annotation)
		e.WantResult(audit, 1, "no sink honours jobherald/"+annotation)
	}
	if all := audit.Stdout + check("honoured").Stderr; strings.Count(all, "no sink honours") != 4 || strings.Contains(all, "planted") {
		e.Errorf("an annotation that is honoured, or a secret, is shown: %s", all)
	}
	e.WantResult(e.Exec(e.AsAdmin("audit", "--kind", "invalid-annotation")...), 0)
}
