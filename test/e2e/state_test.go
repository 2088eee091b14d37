package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	stateSelector = "jobherald/instance=jobherald"
)

// savedState returns the instance's Secrets, the head first.
func (e *env) savedState() []corev1.Secret {
	e.Helper()
	list, err := e.cluster.CoreV1().Secrets(e.account.Namespace).List(e.ctx, metav1.ListOptions{LabelSelector: stateSelector})
	e.must(err)
	return list.Items
}

func (e *env) replaceState(state []corev1.Secret) {
	e.Helper()
	secrets := e.cluster.CoreV1().Secrets(e.account.Namespace)
	e.must(secrets.DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: stateSelector}))
	for _, secret := range state {
		secret.ObjectMeta = metav1.ObjectMeta{Name: secret.Name, Labels: secret.Labels}
		_, err := secrets.Create(e.ctx, &secret, metav1.CreateOptions{})
		e.must(err)
	}
}

// savedText returns all of the saved state, unpacked.
func (e *env) savedText() string {
	var text bytes.Buffer
	for _, secret := range e.savedState() {
		for _, value := range secret.Data {
			if unzipper, err := gzip.NewReader(bytes.NewReader(value)); err == nil {
				value, err = io.ReadAll(unzipper)
				e.must(err)
			}
			text.Write(value)
		}
	}
	return text.String()
}

func (e *env) strayChunks() int {
	state, strays := e.savedState(), 0
	for _, chunk := range state[1:] {
		if !bytes.Contains(state[0].Data["manifest"], []byte(chunk.Name)) {
			strays++
		}
	}
	return strays
}

// saveBulkyBacklog leaves a state of several chunks, whose events wait for the sink "down".
func (e *env) saveBulkyBacklog() (events int) {
	e.Helper()
	const count = 20
	e.binary = loadBinary
	down := e.newReceiver()
	down.Down()
	e.watch, e.sinks = "{namespaces: ["+e.namespace+"], includeAnnotations: [bulk]}", []string{down.Sink("down")}
	d := e.start()
	for i := range count {
		var bulk strings.Builder
		for bulk.Len() < 33_000 { // past gzip's window, so that it does not pack
			bulk.WriteString(rand.Text())
		}
		e.create(jobs.Foreign(e.namespace, fmt.Sprint("bulky-", i), jobs.Annotated("bulk", bulk.String())), failed())
	}
	e.awaitMetric(d, "jobherald_queue_depth", 2*count)
	e.must(d.Terminate())
	if chunks := len(e.savedState()) - 1; chunks < 2 {
		e.Fatalf("the state has only %d chunks", chunks)
	}
	return 2 * count
}

func TestACrashBetweenAnyTwoWritesLeavesTheOldStateOrTheNew(t *testing.T) {
	e := newEnv(t)
	events := e.saveBulkyBacklog()
	old, direct := e.savedState(), e.kubeconfig
	// With its sink removed, the whole backlog turns into dead letters in the first commit.
	e.sinks = []string{e.hook.Sink("hook")}

	sawOld, sawNew, sawStrays := false, false, false
	for allowed := int32(0); ; allowed++ {
		e.replaceState(old)
		var writes atomic.Int32
		cut := make(chan struct{})
		e.throughProxy(func(request string) bool {
			if !isStateWrite(request) {
				return false
			}
			count := writes.Add(1)
			if count == allowed+1 {
				close(cut)
			}
			return count > allowed
		})
		d := e.start() // it is ready once its first commit has succeeded or failed
		e.crash(d)
		finished := true
		select {
		case <-cut:
			finished = false
		default:
		}

		sink := e.status().sink("down")
		isOld, isNew := sink.Pending == events && len(sink.DeadLetters) == 0, sink.Pending == 0 && len(sink.DeadLetters) == events
		if !isOld && !isNew || isOld && sawNew {
			e.Fatalf("after %d writes, %d events are pending and %d are dead", allowed, sink.Pending, len(sink.DeadLetters))
		}
		sawOld, sawNew, sawStrays = sawOld || isOld, sawNew || isNew, sawStrays || e.strayChunks() > 0

		e.kubeconfig = direct
		e.must(e.start().Terminate())
		wantEqual(e, fmt.Sprintf("the number of stray chunks after a crash at write %d and a restart", allowed+1), e.strayChunks(), 0)
		if finished {
			break
		}
	}
	if !sawOld || !sawNew || !sawStrays {
		e.Errorf("the crashes did not cover a commit: old %t, new %t, stray chunks %t", sawOld, sawNew, sawStrays)
	}
}

func TestDamagedOrNewerStateStopsTheDaemonAndIsLeftAlone(t *testing.T) {
	e := newEnv(t)
	e.saveBulkyBacklog()
	sound := e.savedState()
	for name, c := range map[string]struct {
		spoil func(state []corev1.Secret) []corev1.Secret
		says  string
	}{
		"newer":         {func(s []corev1.Secret) []corev1.Secret { s[0].Data["format"] = []byte("99"); return s }, "run the newer release again"},
		"emptied head":  {func(s []corev1.Secret) []corev1.Secret { s[0].Data = nil; return s }, "damaged"},
		"flipped bit":   {func(s []corev1.Secret) []corev1.Secret { s[1].Data["gzip"][1000] ^= 1; return s }, "damaged"},
		"missing chunk": {func(s []corev1.Secret) []corev1.Secret { return s[:len(s)-1] }, "damaged"},
	} {
		e.replaceState(c.spoil((&corev1.SecretList{Items: sound}).DeepCopy().Items))
		before := e.savedState()
		wayOut := "kubectl delete secret -n " + e.account.Namespace + " -l " + stateSelector
		e.wantResult(e.outcome(e.launch().Process), 7, c.says, wayOut)
		e.wantResult(e.cli("status"), 7, c.says)
		if !reflect.DeepEqual(before, e.savedState()) {
			e.Errorf("%s: the state was changed", name)
		}
	}

	e.replaceState(nil) // the way out
	e.sinks = []string{e.hook.Sink("hook")}
	e.expect(e.start(), stories{})
}

// The fixture was saved by a daemon that watched the namespace "fixture". Never make it anew:
// it stands for the state of every install that runs a release with format 1.
func TestStateOfFormat1Opens(t *testing.T) {
	e := newPrivateEnv(t)
	e.useFixture(1)
	report := e.status()
	wantEqual(e, "the number of unfinished Jobs", report.UnfinishedJobs, 2)
	wantEqual(e, "the number of pending events", report.sink("hook").Pending, 201)
	wantEqual(e, "the number of a removed sink's dead letters", len(report.sink("retired").DeadLetters), 1)

	d := e.start()
	want := stories{"running": "lost deleted", "suspended": "lost deleted", "held": "aborted deleted"}
	for i := range 100 {
		want[fmt.Sprint("pending-", i)] = "started succeeded"
	}
	e.expect(d, want)
	e.wantResult(e.cli("redeliver", "--sink", "hook"), 0, "hook: 1 dead letter queued again")
	want["rejected"] = "failed"
	e.expect(d, want)
	for _, got := range e.hook.Events() {
		if got.Data.Job.Name == "running" {
			wantEqual(e, "the label of a Job from the roster", got.Data.Job.Labels["team"], "billing")
		}
	}
}

func (e *env) useFixture(format int) {
	e.Helper()
	text, err := os.ReadFile(fmt.Sprintf("testdata/state-format-%d.json", format))
	e.must(err)
	var fixture corev1.SecretList
	e.must(json.Unmarshal(text, &fixture))
	e.replaceState(fixture.Items)
	e.useFixtureNamespace()
	e.restartAPIServer() // the fixture's cursor means nothing here, and must not fall inside the history by chance
}

func (e *env) useFixtureNamespace() {
	e.Helper()
	e.namespace = "fixture"
	_, err := e.cluster.CoreV1().Namespaces().Create(e.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.namespace}}, metav1.CreateOptions{})
	e.must(err)
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, e.namespace))
	e.watchNamespaces(e.namespace)
}

func TestAQuietNamespacesCursorKeepsUpWithTheCluster(t *testing.T) {
	e := newEnv(t)
	e.start()
	elsewhere := e.create(jobs.Foreign(e.newNamespace("busy"), "unwatched"))
	e.until("the saved cursor", func() error {
		saved := regexp.MustCompile(`"cursors":\{"[^"]+":\{"version":"(\d+)"`).FindStringSubmatch(e.savedText())[1]
		order, err := resourceversion.CompareResourceVersion(saved, elsewhere.ResourceVersion)
		return errors.Join(err, await.That(order >= 0, "it stands at %s", saved))
	})
}

func TestEventsFlowWhileTheStateCannotBeWritten(t *testing.T) {
	e := newEnv(t)
	refuse := func() {
		e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace, "create", "update", "delete"))
	}
	allow := func(d *daemon.Daemon) {
		e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace))
		e.awaitMetric(d, "jobherald_ledger_failing", 0)
	}
	d := e.start()
	refuse()
	e.foreign("first", failed())
	want := stories{"first": "started failed"}
	e.expect(d, want)
	e.awaitMetricThat(d, `jobherald_ledger_commits_total{result="failed"}`, func(failures float64) bool { return failures >= 3 })
	wantEqual(e, "the metric", e.metric(d, "jobherald_ledger_failing"), 1)
	wantEqual(e, "the number of log lines", len(d.Logged("cannot save the state")), 1)
	allow(d)
	e.crash(d)

	// The state had caught up, so nothing is repeated. This leader cannot even claim it at first.
	refuse()
	d = e.start()
	e.foreign("second", failed())
	want["second"] = "started failed"
	e.expect(d, want)
	allow(d)
	e.must(d.Terminate())
	e.expect(e.start(), want)
}

// Never make this fixture anew either. Its daemon also had the sinks "chat" and "callbacks".
func TestStateOfFormat2Opens(t *testing.T) {
	e := newPrivateEnv(t)
	e.useFixture(2)
	var replies atomic.Int32
	e.addSlack("").Refuse(func(m slackapi.Message) *slackapi.Refusal {
		if m.Thread != "" {
			replies.Add(1)
		}
		return nil
	})
	wantEqual(e, "the number of pending callbacks", e.status().sink("callbacks").Pending, 2)

	d := e.start()
	e.expect(d, stories{"typo": "lost deleted", "hung": "lost deleted", "retries": "lost deleted"})
	e.awaitSlack(d, event.JobLost, 3)
	wantEqual(e, "that a thread from before is taken up", replies.Load() > 0, true)
}
