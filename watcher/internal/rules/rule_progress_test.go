package evaluator_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func TestProgressIsThrottledTheNewestWinsAndNoneFollowsTheVerdict(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", func(job *batchv1.Job) { job.Spec.Completions = new(int32(10)) })
	done := func(count int32) {
		l.sendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.Succeeded = count })
	}
	done(1)
	l.want("progress:1")
	done(2)
	done(5)
	l.restart(0)
	l.catchUp()
	l.wantAfter(5*time.Second, "progress:5")
	done(4) // scaled down
	l.pass(time.Minute)
	done(5)
	done(6)
	done(7)
	l.sendJob(watch.Modified, job, completeAt(100))
	l.pass(time.Minute)
	l.want("progress:6 succeeded")
}

func TestALogIsFollowedOnlyIfBothSidesAgree(t *testing.T) {
	for _, c := range []struct {
		operator bool
		job      string
	}{{true, "logs"}, {true, ""}, {false, "logs"}} {
		l := newLive(t, config.Watch{ProgressFromLogs: c.operator}, epoch)
		job := l.start("a", annotated("progress", c.job))
		pod := l.newPod(job, runs("mesh"), runs("main"))
		l.newPod(job, runs("main"))
		follow := l.takeLogs().Follow
		if wanted := c.operator && c.job != ""; wanted != (follow["a"].Pod == pod.Name && follow["a"].Container == "main") {
			t.Errorf("%+v: follows %v", c, follow)
		}
		l.sendJob(watch.Modified, job, completeAt(1))
		if stops := l.takeLogs().Follow; len(stops) != len(follow) || stops["a"].Pod != "" {
			t.Errorf("%+v: after the verdict, the orders are %v", c, stops)
		}
	}
}

func TestPrintedProgressDoesNotGoBackWhenALogIsReadAgain(t *testing.T) {
	l := newLive(t, config.Watch{ProgressFromLogs: true}, epoch)
	l.newPod(l.start("a"), runs("main"))
	for _, done := range []int64{1, 2, 1, 2} {
		l.collect(l.ObservePrinted("a", state.Printed{Progress: event.Progress{Done: done, Total: 9}, At: epoch.Add(time.Duration(done))}, l.now))
		l.pass(time.Minute)
	}
	l.want("progress:1 progress:2")
}

func TestProgressLines(t *testing.T) {
	for line, want := range map[string]event.Progress{
		"::progress::40/100":                            {Done: 40, Total: 100},
		"  ::progress::0/3  \x1b[1mstep\x1b[0m  one \r": {Total: 3, Note: "step one"},
		"::progress::1/2 token=abc":                     {Done: 1, Total: 2, Note: "token=[masked]"},
	} {
		if got, ok := rules.ReadProgress(line); !ok || got != want {
			t.Errorf("%q gave %+v", line, got)
		}
	}
	for _, line := range []string{
		"::progress::", "::progress::5", "::progress::5/0", "::progress::0/0", "::progress::6/5", "::progress::-1/5", "::progress::1.5/5",
		"::progress::1/5x", "+ echo ::progress::1/5", "::progress::99999999999999999999/99999999999999999999",
	} {
		if got, ok := rules.ReadProgress(line); ok {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}

func TestTheLastLineIsReadWhenThePodEndsAndComesBeforeTheVerdict(t *testing.T) {
	line := func(done int64) state.Printed {
		return state.Printed{Progress: event.Progress{Done: done, Total: 9}, At: epoch.Add(time.Duration(done))}
	}
	for name, c := range map[string]struct {
		last state.Printed
		want string
	}{"a last line": {line(9), "progress:9 succeeded"}, "no more lines": {state.Printed{}, "succeeded"}} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{ProgressFromLogs: true}, epoch)
			job := l.start("a", annotated("progress", "logs"))
			pod := l.newPod(job, runs("main"))
			l.collect(l.ObservePrinted("a", line(1), l.now))
			l.want("progress:1")
			l.sendJob(watch.Modified, job, completeAt(1))
			l.sendPod(watch.Modified, pod, l.exits("main", 0))
			l.want("")
			tails := l.takeLogs().LastPrinted
			if len(tails) != 1 || tails[0].Pod != pod.Name || tails[0].Container != "main" {
				t.Fatalf("the requests are %+v", tails)
			}
			l.collect(l.ObserveLastPrinted(tails[0], c.last, l.now))
			l.want(c.want)
		})
	}
}

func TestOnlyAJobThatPrintsProgressWaitsForItsLogAndNotForLong(t *testing.T) {
	l := newLive(t, config.Watch{ProgressFromLogs: true}, epoch)
	for _, job := range []*batchv1.Job{l.start("silent"), l.start("prints", annotated("progress", "logs"))} {
		l.newPod(job, l.exits("main", 0))
		l.sendJob(watch.Modified, job, completeAt(1))
	}
	if tails := l.takeLogs().LastPrinted; l.want("succeeded").Data.Job.Name != "silent" || len(tails) != 1 {
		t.Errorf("the requests are %+v", tails)
	}
	l.wantAfter(2*time.Second, "succeeded")
}
