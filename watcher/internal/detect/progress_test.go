package detect_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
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
		_, follow := l.TakeLogOrders()
		if wanted := c.operator && c.job != ""; wanted != (follow["a"].Pod == pod.Name && follow["a"].Container == "main") {
			t.Errorf("%+v: follows %v", c, follow)
		}
		l.sendJob(watch.Modified, job, completeAt(1))
		if _, stops := l.TakeLogOrders(); len(stops) != len(follow) || stops["a"].Pod != "" {
			t.Errorf("%+v: after the verdict, the orders are %v", c, stops)
		}
	}
}

func TestPrintedProgressDoesNotGoBackWhenALogIsReadAgain(t *testing.T) {
	l := newLive(t, config.Watch{ProgressFromLogs: true}, epoch)
	l.newPod(l.start("a"), runs("main"))
	for _, done := range []int64{1, 2, 1, 2} {
		l.hear(l.ObservePrinted("a", detect.Printed{Progress: event.Progress{Done: done, Total: 9}, At: epoch.Add(time.Duration(done))}, l.now))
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
		if got, ok := detect.ReadProgress(line); !ok || got != want {
			t.Errorf("%q gave %+v", line, got)
		}
	}
	for _, line := range []string{
		"::progress::", "::progress::5", "::progress::5/0", "::progress::0/0", "::progress::6/5", "::progress::-1/5", "::progress::1.5/5",
		"::progress::1/5x", "+ echo ::progress::1/5", "::progress::99999999999999999999/99999999999999999999",
	} {
		if got, ok := detect.ReadProgress(line); ok {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}
