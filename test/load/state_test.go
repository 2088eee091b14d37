package load

import (
	"bytes"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestACrashBetweenAnyTwoWritesLeavesTheOldStateOrTheNew(t *testing.T) {
	e := harness.New(t)
	e.Sinks = []string{e.NewReceiver().Sink("down")}
	e.Binary = harness.BinaryWithoutRace(t)
	e.Must(e.Start().Terminate())
	e.Sinks = []string{"{name: other, events: [job.lost], console: {}}"}
	events := saveBulkyEvents(e, "jobherald_removed_sink_events")
	old, direct := e.SavedState(), e.Kubeconfig
	// The events are held for a removed sink. It comes back with a filter that fails on each,
	// so the whole backlog turns into dead letters in the first commit.
	e.Sinks = []string{`{name: down, match: {expr: "1 / data.job.succeeded > 0"}, console: {}}`}

	sawOld, sawNew, sawStrays := false, false, false
	for allowed := int32(0); ; allowed++ {
		e.ReplaceState(old)
		var writes atomic.Int32
		cut := make(chan struct{})
		e.ThroughProxy(func(request string) bool {
			if !harness.IsStateWrite(request) {
				return false
			}
			count := writes.Add(1)
			if count == allowed+1 {
				close(cut)
			}
			return count > allowed
		})
		d := e.Start() // it is ready once its first commit has succeeded or failed
		e.Crash(d)
		finished := true
		select {
		case <-cut:
			finished = false
		default:
		}

		sink := e.Status().Sink("down")
		isOld, isNew := sink.Pending == events && len(sink.DeadLetters) == 0, sink.Pending == 0 && len(sink.DeadLetters) == events
		if !isOld && !isNew || isOld && sawNew {
			e.Fatalf("after %d writes, %d events are pending and %d are dead", allowed, sink.Pending, len(sink.DeadLetters))
		}
		sawOld, sawNew, sawStrays = sawOld || isOld, sawNew || isNew, sawStrays || strayChunks(e) > 0

		e.Kubeconfig = direct
		e.Must(e.Start().Terminate())
		harness.WantEqual(e, fmt.Sprintf("the number of stray chunks after a crash at write %d and a restart", allowed+1), strayChunks(e), 0)
		if finished {
			break
		}
	}
	if !sawOld || !sawNew || !sawStrays {
		e.Errorf("the crashes did not cover a commit: old %t, new %t, stray chunks %t", sawOld, sawNew, sawStrays)
	}
}

func TestDamagedOrNewerStateStopsTheDaemonAndIsLeftAlone(t *testing.T) {
	e := harness.New(t)
	saveBulkyBacklog(e)
	sound := e.SavedState()
	for name, c := range map[string]struct {
		spoil func(state []corev1.Secret) []corev1.Secret
		says  string
	}{
		"newer":         {func(s []corev1.Secret) []corev1.Secret { s[0].Data["format"] = []byte("99"); return s }, "run the newer release again"},
		"emptied head":  {func(s []corev1.Secret) []corev1.Secret { s[0].Data = nil; return s }, "damaged"},
		"flipped bit":   {func(s []corev1.Secret) []corev1.Secret { s[1].Data["gzip"][1000] ^= 1; return s }, "damaged"},
		"missing chunk": {func(s []corev1.Secret) []corev1.Secret { return s[:len(s)-1] }, "damaged"},
	} {
		e.ReplaceState(c.spoil((&corev1.SecretList{Items: sound}).DeepCopy().Items))
		before := e.SavedState()
		wayOut := "kubectl delete secret -n " + e.Account.Namespace + " -l " + harness.StateSelector
		e.WantResult(e.AwaitExit(e.Launch().Process), 7, c.says, wayOut)
		e.WantResult(e.ExecAsAdmin("status"), 7, c.says)
		if !reflect.DeepEqual(before, e.SavedState()) {
			e.Errorf("%s: the state was changed", name)
		}
	}

	e.ReplaceState(nil) // the way out
	e.Sinks = []string{e.Hook.Sink("hook")}
	e.Expect(e.Start(), harness.EventsByJob{})
}

// saveBulkyBacklog leaves a state of several chunks, whose events wait for the sink "down".
func saveBulkyBacklog(e *harness.Env) {
	e.Helper()
	down := e.NewReceiver()
	down.Down()
	e.Sinks = []string{down.Sink("down")}
	saveBulkyEvents(e, "jobherald_queue_depth")
}

// saveBulkyEvents runs a daemon until the gauge counts enough events for several chunks.
func saveBulkyEvents(e *harness.Env, gauge string) (events int) {
	e.Helper()
	const count = 20
	e.Binary = harness.BinaryWithoutRace(e.T)
	e.Watch = "{namespaces: [" + e.Namespace + "], includeAnnotations: [bulk]}"
	d := e.Start()
	for i := range count {
		e.Create(jobs.Foreign(e.Namespace, fmt.Sprint("bulky-", i), jobs.Annotated("bulk", bulk())), jobs.FailedNow())
	}
	e.AwaitMetric(d, gauge, 2*count)
	e.Must(d.Terminate())
	if chunks := len(e.SavedState()) - 1; chunks < 2 {
		e.Fatalf("the state has only %d chunks", chunks)
	}
	return 2 * count
}

func strayChunks(e *harness.Env) int {
	state, strays := e.SavedState(), 0
	for _, chunk := range state[1:] {
		if !bytes.Contains(state[0].Data["manifest"], []byte(chunk.Name)) {
			strays++
		}
	}
	return strays
}
