package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnAcknowledgementAndAResolveRecordWhoAndOutlastTheLeader(t *testing.T) {
	p := newPaged(t)
	slack := p.AddSlack("")
	nightly := newIdleCronJob(p.Env, "nightly")
	d := p.Start()
	p.WantResult(p.ExecAsAdmin("alert", "list"), 0, "There are no alerts.")
	p.Create(jobs.Foreign(p.Namespace, "nightly-1", jobs.RunOf(nightly)), jobs.FailedNow())
	awaitIncidents(p.Env, p.pagerDuty, "CronJob/nightly")

	// It has only just paged, and the command has the daemon's own rights, as under kubectl exec.
	p.WantResult(p.Exec("alert", "ack", p.Namespace+"/nightly", "--by", "alice", "--comment", "the disk is full", "--kubeconfig", p.Kubeconfig), 0, "Acknowledged")
	first := p.alerts()["CronJob/nightly"]
	author := "alice (as system:serviceaccount:" + p.Account.Namespace + ":jobherald)"
	if mark := first.Acknowledged; mark == nil || mark.By != author || mark.Comment != "the disk is full" {
		t.Fatalf("straight after the ack, the alert is %+v with %+v", first, mark)
	}
	p.awaitRequests("CronJob/nightly", "trigger acknowledge")
	awaitChat(p.Env, slack, "alice", "the disk is full")

	p.Must(d.Terminate())
	p.WantResult(p.ExecAsAdmin("alert", "list"), 1, author, "no replica leads")
	d = p.Start()
	p.WantResult(p.ExecAsAdmin("alert", "list"), 0, first.ID, author)
	p.awaitRequests("CronJob/nightly", "trigger acknowledge")

	// A resolve that no leader has seen is the next one's to carry out.
	p.Must(d.Terminate())
	p.WantResult(p.ExecAsAdmin("alert", "resolve", first.ID, "--by", "bob"), 1, "is saved", "no replica leads")
	got := p.ExecAsAdmin("alert", "list")
	p.WantResult(got, 1, "no replica leads")
	harness.WantEqual(p.Env, "what an empty list says without a leader", got.Stdout, "")
	p.Start()
	p.awaitOpen()
	p.awaitEnd("nightly", event.EndedResolved)
	awaitChat(p.Env, slack, "bob")

	p.Create(jobs.Foreign(p.Namespace, "nightly-2", jobs.RunOf(nightly)), jobs.FailedNow())
	if second := p.awaitOpen("CronJob/nightly")["CronJob/nightly"]; second.ID == first.ID || second.Acknowledged != nil {
		t.Errorf("new trouble gives %+v, after %+v", second, first)
	}
	p.WantResult(p.ExecAsAdmin("alert", "resolve", "jobs-*/*"), 0, "Resolved "+p.Namespace+"/nightly (CronJob)")
	p.awaitRequests("CronJob/nightly", "trigger acknowledge resolve trigger resolve")
	configMap, err := p.Cluster.CoreV1().ConfigMaps(p.Account.Namespace).Get(t.Context(), "jobherald-silences", metav1.GetOptions{})
	p.Must(err)
	harness.WantEqual(p.Env, "the actions that are kept", len(configMap.Data), 1)
	p.WantResult(p.ExecAsAdmin("silence", "list"), 0, "There are no silences.")
}

func TestAResolveRetiresThePromiseOfADeletedCronJobAndOfNoOther(t *testing.T) {
	p := newPaged(t)
	for name, sinceSuccess := range map[string]string{"fresh": "1h", "stale": "27h", "kept": "27h"} {
		cronJob := newIdleCronJob(p.Env, name)
		ago, _ := time.ParseDuration(sinceSuccess)
		p.PatchCronJob(cronJob, `{"metadata":{"annotations":{"jobherald/success-within":"26h"}}}`)
		p.PatchCronJob(cronJob, fmt.Sprintf(`{"status":{"lastSuccessfulTime":%q}}`, time.Now().Add(-ago).UTC().Format(time.RFC3339)), "status")
	}
	d := p.Start()
	p.awaitOpen("CronJob/stale", "CronJob/kept")
	retire := func(name string) harness.Result {
		p.Must(p.Cluster.BatchV1().CronJobs(p.Namespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
		return p.ExecAsAdmin("alert", "resolve", p.Namespace+"/"+name)
	}
	p.WantResult(retire("stale"), 0, "Resolved", "Retired the promise")
	p.WantResult(retire("fresh"), 0, "Retired the promise of "+p.Namespace+"/fresh")
	p.awaitOpen("CronJob/kept")
	p.AwaitMetric(d, "jobherald_cronjob_stale", 1)
	p.WantResult(p.ExecAsAdmin("alert", "resolve", p.Namespace+"/fresh"), 4)

	// The effect is in the saved state, so it outlasts the actions.
	p.Must(d.Terminate())
	p.Must(p.Cluster.CoreV1().ConfigMaps(p.Account.Namespace).Delete(t.Context(), "jobherald-silences", metav1.DeleteOptions{}))
	p.WantResult(p.ExecAsAdmin("alert", "resolve", p.Namespace+"/[fs]*"), 4, "nor does the promise", "no replica leads")
}

func TestTheAlertCommandsSayWhatIsWrong(t *testing.T) {
	o := newOnCall(t)
	o.WantResult(o.ExecAsAdmin("alert", "list"), 4, "no jobherald instance")
	o.WantResult(o.ExecAsAdmin("alert", "ack", "billing/"), 2, "names no series")
	o.Must(o.Account.Grant(t.Context(), cluster.StateRole, o.Account.Namespace, "configmaps"))
	o.Start()
	o.CreateForeign("backup", jobs.FailedNow())
	o.Until("the alert", func() error {
		got := o.ExecAsAdmin("alert", "list")
		return await.That(strings.Contains(got.Stdout, "backup"), "it gives %+v", got)
	})
	const cause = "cannot watch the silences"
	o.WantResult(o.ExecAsAdmin("alert", "resolve", o.Namespace+"/backup"), 1, "is saved", cause)
	o.WantResult(o.ExecAsAdmin("alert", "list"), 1, o.Namespace+"/backup", cause)
	o.WantResult(o.ExecAsAdmin("alert", "ack", o.Namespace+"/export"), 4, "no open alert matches")
	o.WantResult(o.Exec("alert", "list", "--kubeconfig", o.Kubeconfig), 6, "get on the ConfigMap jobherald-silences")
}

func TestSilencesNeedNoRightToTheSavedState(t *testing.T) {
	o := newOnCall(t)
	o.Start()
	silencer, err := o.Cluster.NewAccount(t.Context())
	o.Must(err)
	o.Must(silencer.Grant(t.Context(), cluster.StateRole, o.Account.Namespace, "secrets"))
	run := func(args ...string) harness.Result {
		return o.Exec(append(args, "--kubeconfig", silencer.Kubeconfig, "-n", o.Account.Namespace)...)
	}
	added := run("silence", "add", "billing", "--for", "1h")
	o.WantResult(added, 0, "is silenced until")
	o.WantResult(run("silence", "list"), 0, "system:serviceaccount:"+silencer.Namespace+":jobherald", "lacks the annotations")
	o.WantResult(run("silence", "expire", strings.TrimSpace(added.Stdout)), 0, "has ended")
	o.WantResult(run("alert", "list"), 6, "get on secrets")
}

func TestAStateOfAnEarlierReleaseDoesNotPassForOneWithoutAlerts(t *testing.T) {
	e := harness.New(t)
	e.Must(e.Start().Terminate())
	text, err := os.ReadFile("testdata/state-format-3.json")
	e.Must(err)
	var state corev1.SecretList
	e.Must(json.Unmarshal(text, &state))
	e.ReplaceState(state.Items)
	e.FreezeLeader()
	for _, args := range [][]string{{"alert", "list"}, {"alert", "resolve", "*/*"}} {
		got := e.ExecAsAdmin(args...)
		e.WantResult(got, 1, "of an earlier release")
		harness.WantEqual(e, "the output", got.Stdout, "")
	}
	e.WantResult(e.ExecAsAdmin("silence", "add", "billing", "--for", "1h"), 0, "cannot read this silence")
}
