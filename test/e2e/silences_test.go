package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
)

// onCall is an install with a sink that follows the alert policy, beside the hook, which gets every event.
type onCall struct {
	*harness.Env
	pager *receiver.Receiver
}

func newOnCall(t *testing.T) onCall {
	e := harness.New(t)
	pager := e.NewReceiver()
	e.Sinks = append(e.Sinks, strings.Replace(pager.Sink("pager"), "name: pager", "name: pager, alerts: {}", 1))
	return onCall{e, pager}
}

func (o onCall) addSilence(args ...string) (id string) {
	o.Helper()
	got := o.ExecAsAdmin(append([]string{"silence", "add"}, args...)...)
	o.WantResult(got, 0, "is silenced until")
	return strings.TrimSpace(got.Stdout)
}

func (o onCall) awaitInForce(d *daemon.Daemon, changes int) {
	o.Helper()
	o.Until("the silences", func() error {
		return await.That(len(d.Logged("silences changed")) >= changes, "they have changed %d times", len(d.Logged("silences changed")))
	})
}

// wantPaged checks the pager once the hook has so many verdicts, and all queues are empty.
func (o onCall) wantPaged(d *daemon.Daemon, want harness.EventsByJob) {
	o.Helper()
	o.AwaitEvents(o.pager, want)
	o.AwaitDelivered(d, o.Namespace)
	o.AwaitMetric(d, "jobherald_queue_depth", 0)
	o.WantEvents(o.pager.Events(), want)
}

func TestASilenceHoldsThroughARestartAndWhatOutlastsItIsTold(t *testing.T) {
	o := newOnCall(t)
	d := o.Start()
	o.CreateForeign("backup-told", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"backup-told": "failed"})

	id := o.addSilence("jobs-*/backup-*", "--for", "1d", "--comment", "new \x1b[31mdisks")
	o.awaitInForce(d, 1)
	o.WantResult(o.ExecAsAdmin("silence", "list"), 0, id, "jobs-*/backup-*", "disks")
	o.CreateForeign("backup-open", jobs.FailedNow())
	o.CreateForeign("export", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"backup-told": "failed", "export": "failed"})
	harness.WantEqual(o.Env, "the hook's events", harness.GroupByJob(o.Hook.Events())["backup-open"], "started failed")

	o.Must(d.Terminate())
	o.CreateForeign("backup-in-gap", jobs.FailedNow())
	d = o.Start()
	o.wantPaged(d, harness.EventsByJob{"backup-told": "failed", "export": "failed"})

	o.WantResult(o.ExecAsAdmin("silence", "expire", id), 0, "has ended")
	o.wantPaged(d, harness.EventsByJob{"backup-told": "failed", "export": "failed", "backup-open": "failed", "backup-in-gap": "failed"})
	o.WantResult(o.ExecAsAdmin("silence", "list"), 0, "There are no silences")
}

func TestAWindowOfTheConfigIsReloaded(t *testing.T) {
	o := newOnCall(t)
	o.ExtraConfig = `silences: [{match: {series: [backup]}, schedule: "* * * * *", for: 1h}]`
	path := o.WriteConfig()
	d := o.LaunchWithConfig(path)
	o.Must(d.AwaitReady(t.Context()))
	o.CreateForeign("backup", jobs.FailedNow())
	o.CreateForeign("export", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"export": "failed"})
	o.WantResult(o.Exec(o.AsAdmin("check", "--config", path, "--job", "backup")...), 0, "silence")

	o.ExtraConfig = ""
	o.Must(os.Rename(o.WriteConfig(), path))
	o.wantPaged(d, harness.EventsByJob{"export": "failed", "backup": "failed"})
	harness.WantEqual(o.Env, "warnings of a restart", len(d.Logged("need a restart")), 0)
}

func TestWithoutTheRightToReadSilencesAlertsGoOutAndTheCommandsFail(t *testing.T) {
	o := newOnCall(t)
	o.Must(o.Account.Grant(t.Context(), cluster.StateRole, o.Account.Namespace, "configmaps"))
	d := o.Start()
	const cause, fix = "cannot watch the silences", "list,watch on the ConfigMap jobherald-silences"
	added := o.ExecAsAdmin("silence", "add", "*", "--for", "1h")
	id := strings.TrimSpace(added.Stdout)
	o.WantResult(added, 1, "is saved", cause, fix)
	harness.WantEqual(o.Env, "whether it claims success", strings.Contains(added.Stderr, "is silenced"), false)
	o.WantResult(o.ExecAsAdmin("silence", "list"), 1, id, cause)
	o.CreateForeign("backup", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"backup": "failed"})
	harness.WantEqual(o.Env, "warnings", len(d.Logged("cannot read the silences")), 1)
	o.WantResult(o.ExecAsAdmin("silence", "expire", id), 1, "is removed", cause)
}

func TestARightToSilencesThatIsTakenAwayFailsTheCommands(t *testing.T) {
	o := newOnCall(t)
	// A watch that is open outlasts the right to it, so this one is cut at its first change.
	o.ThroughProxy(nil).Intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.HasSuffix(r.URL.Path, "/configmaps") && r.URL.Query().Has("watch") {
			return harness.CutAfter(w, 100)
		}
		return w
	}
	o.Start()
	o.Must(o.Account.Grant(t.Context(), cluster.StateRole, o.Account.Namespace, "configmaps"))
	o.ExecAsAdmin("silence", "add", "billing", "--for", "1h")
	awaitCheck(o.Env, 1, "cannot watch the silences")
	o.WantResult(o.ExecAsAdmin("silence", "add", "billing", "--for", "1h"), 1, "cannot watch the silences")
}

func TestTheSilenceCommandsWorkWithTheDaemonsRightsAndSayWhatTheyCannotCheck(t *testing.T) {
	o := newOnCall(t)
	o.Start()
	add := func(as *cluster.Account) harness.Result {
		return o.Exec("silence", "add", "billing", "--for", "1h", "--kubeconfig", as.Kubeconfig, "-n", o.Account.Namespace)
	}
	got := add(o.Account)
	o.WantResult(got, 0, "is silenced until")
	o.WantResult(o.Exec("silence", "expire", strings.TrimSpace(got.Stdout), "--kubeconfig", o.Kubeconfig), 0, "has ended")

	silencer, err := o.Cluster.NewAccount(t.Context())
	o.Must(err)
	o.Must(silencer.Grant(t.Context(), cluster.StateRole, o.Account.Namespace, "leases"))
	got = add(silencer)
	o.WantResult(got, 0, "is saved", "cannot tell whether", "get on leases")
	harness.WantEqual(o.Env, "whether it claims success", strings.Contains(got.Stderr, "is silenced"), false)
}

func TestWithoutASinkForPeopleAnAlertCanStillBeSilenced(t *testing.T) {
	o := onCall{Env: harness.New(t)}
	o.Start()
	o.CreateForeign("backup", jobs.FailedNow())
	o.addSilence(o.Namespace, "--for", "1h", "--by", "alice", "--comment", "new disks")
	o.Until("the silence", func() error {
		mark := o.alerts()["Job/backup"].Silenced
		return await.That(mark != nil && strings.HasPrefix(mark.By, "alice (as ") && mark.Comment == "new disks", "it is %+v", mark)
	})
}

func TestSilenceCommandsSayWhatIsWrong(t *testing.T) {
	o := newOnCall(t)
	o.WantResult(o.ExecAsAdmin("silence", "add", "billing", "--for", "1h"), 4, "no jobherald instance")
	d := o.Start()
	for want, args := range map[string][]string{
		"--for 2h":                {"billing"},
		"without a unit":          {"billing", "--for", "2"},
		"can match no namespace":  {"Billing", "--for", "2h"},
		"can match no series":     {"billing/cronjob/backup", "--for", "2h"},
		"is not a label selector": {"billing", "--for", "2h", "-l", "a b"},
		"shorten the comment":     {"billing", "--for", "2h", "--comment", strings.Repeat("x", 3000)},
	} {
		o.WantResult(o.ExecAsAdmin(append([]string{"silence", "add"}, args...)...), 2, want)
	}
	o.WantResult(o.ExecAsAdmin("silence", "expire", "nothing"), 4, "no such silence")

	_, err := o.Cluster.CoreV1().ConfigMaps(o.Account.Namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "jobherald-silences"},
		Data: map[string]string{
			"typo":    "{namespace: '*', seris: backup, endsAt: 2999-01-01T00:00:00Z}",
			"by-hand": "namespace: '*'\nseries: export\nendsAt: 2999-01-01T00:00:00Z\n",
			"over":    "{namespace: '*', endsAt: 2001-01-01T00:00:00Z}",
		},
	}, metav1.CreateOptions{})
	o.Must(err)
	o.awaitInForce(d, 1)
	o.WantResult(o.ExecAsAdmin("silence", "list"), 1, "silence typo has no effect", "seris", "*/export")
	o.CreateForeign("backup", jobs.FailedNow())
	o.CreateForeign("export", jobs.FailedNow())
	o.wantPaged(d, harness.EventsByJob{"backup": "failed"})
}

func TestSilencesAddedSideBySideAreAllKept(t *testing.T) {
	o := newOnCall(t)
	o.Start()
	added := make([]string, 5)
	var adding sync.WaitGroup
	for i := range added {
		adding.Go(func() { added[i] = o.addSilence("billing", "--for", "1h") })
	}
	adding.Wait()
	var listed []struct{ ID string }
	o.Must(json.Unmarshal([]byte(o.ExecAsAdmin("silence", "list", "-o", "json").Stdout), &listed))
	harness.WantEqual(o.Env, "silences", len(listed), len(added))
	for _, silence := range listed {
		harness.WantEqual(o.Env, "was added", slices.Contains(added, silence.ID), true)
	}
}

func TestANewLeaderReadsTheSilencesThoughItsWatchHasNotOpened(t *testing.T) {
	o := newOnCall(t)
	o.Must(o.Start().Terminate())
	o.addSilence("*/backup", "--for", "1h")
	o.CreateForeign("backup", jobs.FailedNow())
	o.CreateForeign("export", jobs.FailedNow())
	o.ThroughProxy(func(request string) bool { return strings.HasSuffix(request, "/configmaps") })
	o.wantPaged(o.Start(), harness.EventsByJob{"export": "failed"})
}

func TestWithoutASinkForPeopleTheRightToTheSilencesIsOptional(t *testing.T) {
	e := harness.New(t)
	e.Must(e.Account.Grant(t.Context(), cluster.StateRole, e.Account.Namespace, "configmaps"))
	d := e.Start()
	harness.WantEqual(e, "the failing watches", e.Metric(d, "jobherald_watches_failing"), 0)
	e.WantResult(e.ExecAsAdmin("status", "--check"), 0)
}
