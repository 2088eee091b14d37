package disruption

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// The fixture was saved by a daemon that watched the namespace "fixture". Never make it anew:
// it stands for the state of every install that runs a release with format 1.
func TestStateOfFormat1Opens(t *testing.T) {
	e := newPrivateEnv(t)
	useFixture(e, 1)
	report := e.Status()
	harness.WantEqual(e, "the number of unfinished Jobs", report.UnfinishedJobs, 2)
	harness.WantEqual(e, "the number of pending events", report.Sink("hook").Pending, 201)
	harness.WantEqual(e, "the number of a removed sink's dead letters", len(report.Sink("retired").DeadLetters), 1)

	d := e.Start()
	want := harness.EventsByJob{"running": "lost deleted", "suspended": "lost deleted", "held": "aborted deleted"}
	for i := range 100 {
		want[fmt.Sprint("pending-", i)] = "started succeeded"
	}
	e.Expect(d, want)
	e.WantResult(e.ExecAsAdmin("redeliver", "--sink", "hook"), 0, "hook: 1 dead letter queued again")
	want["rejected"] = "failed"
	e.Expect(d, want)
	for _, got := range e.Hook.Events() {
		if got.Data.Job.Name == "running" {
			harness.WantEqual(e, "the label of a Job from the roster", got.Data.Job.Labels["team"], "billing")
		}
	}
}

// Never make this fixture anew either. Its daemon also had the sinks "chat" and "callbacks".
func TestStateOfFormat2Opens(t *testing.T) {
	e := newPrivateEnv(t)
	useFixture(e, 2)
	var replies atomic.Int32
	e.AddSlack("").Refuse(func(m slackapi.Message) *slackapi.Refusal {
		if m.Thread != "" {
			replies.Add(1)
		}
		return nil
	})
	harness.WantEqual(e, "the number of pending callbacks", e.Status().Sink("callbacks").Pending, 2)

	d := e.Start()
	e.Expect(d, harness.EventsByJob{"typo": "lost deleted", "hung": "lost deleted", "retries": "lost deleted"})
	e.AwaitSlack(d, event.JobLost, 3)
	harness.WantEqual(e, "that a thread from before is taken up", replies.Load() > 0, true)
}

// Nor this one. Its daemon also had the sinks "chat", "pager", "history", "held" and "down", of which the last three were down.
func TestStateOfFormat3Opens(t *testing.T) {
	e := newPrivateEnv(t)
	useFixture(e, 3)
	harness.WantEqual(e, "the number of events that the history lacks", e.Status().Sink("history").Pending, 68)
	down, held := e.NewReceiver(), e.NewReceiver()
	e.Sinks = append(e.Sinks, strings.Replace(down.Sink("down"), "{", "{events: [job.failed], ", 1), strings.Replace(held.Sink("held"), "{", "{alerts: {}, ", 1))

	d := e.Start()
	e.AwaitEvents(e.Hook, harness.EventsByJob{"running": "lost deleted", "queued": "lost deleted"})
	e.AwaitDelivered(d, e.Namespace)
	e.WantEvents(down.Events(), harness.EventsByJob{"backup-broken": "failed", "export-broken": "failed", "muted": "failed"})
	alerted := harness.GroupByJob(held.Events())
	harness.WantEqual(e, "the alert that was pending", alerted["export-broken"], "failed")
}

// Nor this one. Its daemon also had the sinks "chat", "pager" and "held", of which the last was down.
func TestStateOfFormat4Opens(t *testing.T) {
	e := newPrivateEnv(t)
	useFixture(e, 4)
	held := e.NewReceiver()
	e.Sinks = append(e.Sinks, strings.Replace(held.Sink("held"), "{", "{alerts: {}, ", 1))

	d := e.Start()
	e.AwaitEvents(e.Hook, harness.EventsByJob{"typo": "lost deleted"})
	e.AwaitDelivered(d, e.Namespace)
	harness.WantEqual(e, "the alert that was pending", strings.HasPrefix(harness.GroupByJob(held.Events())["typo"], "stuck"), true)
	e.WantResult(e.ExecAsAdmin("alert", "list"), 0, "fixture/typo", "vanished")
}

// useFixture needs a new control plane, whose resource versions are the same in every run.
func useFixture(e *harness.Env, format int) {
	e.Helper()
	text, err := os.ReadFile(repo.Path("test", "e2e", "testdata", fmt.Sprintf("state-format-%d.json", format)))
	e.Must(err)
	var fixture corev1.SecretList
	e.Must(json.Unmarshal(text, &fixture))
	e.ReplaceState(fixture.Items)
	useFixtureNamespace(e)
	restartAPIServer(e) // the fixture's cursor means nothing here, and must not fall inside the history by chance
}

func useFixtureNamespace(e *harness.Env) {
	e.Helper()
	e.Namespace = "fixture"
	_, err := e.Cluster.CoreV1().Namespaces().Create(e.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}, metav1.CreateOptions{})
	e.Must(err)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace))
	e.WatchNamespaces(e.Namespace)
}
