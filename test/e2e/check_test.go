package e2e

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/slackapi"
)

func TestCheckJobExplainsWhereARealJobsEventsWouldGo(t *testing.T) {
	e := newEnv(t)
	slack := e.addSlack(fmt.Sprintf(`teams: [{namespaces: [%s], channel: "#data"}]`, e.namespace))
	e.sinks = append(e.sinks, e.newBroker().Sink("bus"),
		"{name: elsewhere, match: {namespaces: [billing]}, console: {}}", "{name: labelled, match: {selector: team=billing}, console: {}}",
		"{name: oom, match: {expr: data.cause.exitCode == 137}, console: {}}",
		fmt.Sprintf(`{name: callbacks, webhook: {callbacks: [{namespaces: [%s], prefix: "%s/jobs/"}]}}`, e.namespace, e.hook.URL))
	job := e.create(jobs.Real(e.namespace, "export", "3",
		jobs.Annotated("jobherald/slack-channel", "#board"), jobs.Annotated("jobherald/callback", e.hook.URL+"/jobs/1?key=planted")))
	e.create(jobs.Foreign(e.namespace, "muted", jobs.Annotated("jobherald/mute-until", "2999-01-01T00:00:00Z")), failed())
	e.create(jobs.Foreign(e.namespace, "ignored", jobs.Annotated("jobherald/ignore", "true")), failed())
	e.awaitJob(job, func(job *batchv1.Job) bool { return len(job.Status.Conditions) == 2 })
	check := func(job string) result { return e.cli("check", "--config", e.writeConfig(), "--job", job) }

	got := check(e.namespace + "/export")
	t.Log(got.stdout)
	e.wantResult(got, 0,
		"job.failed: Job "+e.namespace+"/export failed",
		"sink hook: sent\n",
		"sink chat: sent to #data (jobherald/slack-channel names a channel that is not allowed",
		"sink bus: sent to jobherald.test."+e.namespace+"._.export.job.failed",
		"sink elsewhere: not sent: match.namespaces", "sink labelled: not sent: match.selector", "sink oom: not sent: match.expr is false",
		"sink callbacks: sent to "+e.hook.URL+"/jobs/1\n",
		"payload for chat:", "Cause: Error, exit code 3", "payload for hook, bus, callbacks:", `"exitCode": 3`)
	if strings.Contains(got.stdout, "planted") || strings.Contains(got.stdout, slack.Token) {
		e.Error("the output has a secret")
	}
	e.wantResult(check(e.namespace+"/muted"), 0, "sink chat: not sent: jobherald/mute-until quiets it until 2999-01-01", "sink hook: sent")
	e.wantResult(check(e.namespace+"/ignored"), 0, "No sink gets its events", "jobherald/ignore")
	e.wantResult(check(e.namespace+"/absent"), 4, "absent")
	e.wantResult(check("a/b/c"), 2, "names no Job")
	wantEqual(e, "the number of things sent", len(slack.Messages())+len(e.hook.Events()), 0)
}

func TestCheckSendExplainsSlacksRefusals(t *testing.T) {
	e := newEnv(t)
	slack := e.addSlack(`teams: [{namespaces: [data], channel: "#data"}]`)
	slack.AddChannel("#data", false)
	e.sinks = append(e.sinks, fmt.Sprintf(`{name: callbacks, webhook: {callbacks: [{namespaces: [a], prefix: %q}]}}`, e.hook.URL))
	send := func() result { return e.exec("check", "--config", e.writeConfig(), "--send") }
	e.wantResult(send(), 1, "sink chat: FAILED", "invite the bot: in #data, type /invite", "sink callbacks: not tried")
	slack.Invite("#data")
	e.wantResult(send(), 0, "sink chat: ok, to #alerts, #data")
	slack.Refuse(func(slackapi.Message) *slackapi.Refusal { return &slackapi.Refusal{Code: "missing_scope"} })
	e.wantResult(send(), 1, "add the chat:write scope")
}
