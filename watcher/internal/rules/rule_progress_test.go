package rules_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func TestProgressIsThrottledTheNewestWinsAndNoneFollowsTheVerdict(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", func(job *batchv1.Job) { job.Spec.Completions = new(int32(10)) })
	done := func(count int32) {
		l.SendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.Succeeded = count })
	}
	done(1)
	l.Want("progress:1")
	done(2)
	done(5)
	l.Restart(0)
	l.CatchUp()
	l.WantAfter(5*time.Second, "progress:5")
	done(4) // scaled down
	l.Pass(time.Minute)
	done(5)
	done(6)
	done(7)
	l.SendJob(watch.Modified, job, sim.CompleteAt(100))
	l.Pass(time.Minute)
	l.Want("progress:6 succeeded")
}

func TestALogIsFollowedOnlyIfBothSidesAgree(t *testing.T) {
	for _, c := range []struct {
		operator bool
		job      string
	}{{true, "logs"}, {true, ""}, {false, "logs"}} {
		l := sim.NewLeader(t, config.Watch{ProgressFromLogs: c.operator}, sim.Epoch)
		job := l.Start("a", sim.Annotated("progress", c.job))
		pod := l.NewPod(job, sim.Runs("mesh"), sim.Runs("main"))
		l.NewPod(job, sim.Runs("main"))
		follow := l.TakeLogs().Follow
		if wanted := c.operator && c.job != ""; wanted != (follow["a"].Pod == pod.Name && follow["a"].Container == "main") {
			t.Errorf("%+v: follows %v", c, follow)
		}
		l.SendJob(watch.Modified, job, sim.CompleteAt(1))
		if stops := l.TakeLogs().Follow; len(stops) != len(follow) || stops["a"].Pod != "" {
			t.Errorf("%+v: after the verdict, the orders are %v", c, stops)
		}
	}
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
		return state.Printed{Progress: event.Progress{Done: done, Total: 9}, At: sim.Epoch.Add(time.Duration(done))}
	}
	for name, c := range map[string]struct {
		last state.Printed
		want string
	}{"a last line": {line(9), "progress:9 succeeded"}, "no more lines": {state.Printed{}, "succeeded"}} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{ProgressFromLogs: true}, sim.Epoch)
			job := l.Start("a", sim.Annotated("progress", "logs"))
			pod := l.NewPod(job, sim.Runs("main"))
			l.Collect(l.ObservePrinted("a", line(1), l.Now))
			l.Want("progress:1")
			l.SendJob(watch.Modified, job, sim.CompleteAt(1))
			l.SendPod(watch.Modified, pod, l.Exits("main", 0))
			l.Want("")
			tails := l.TakeLogs().LastPrinted
			if len(tails) != 1 || tails[0].Pod != pod.Name || tails[0].Container != "main" {
				t.Fatalf("the requests are %+v", tails)
			}
			l.Collect(l.ObserveLastPrinted(tails[0], c.last, l.Now))
			l.Want(c.want)
		})
	}
}

func TestOnlyAJobThatPrintsProgressWaitsForItsLogAndNotForLong(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{ProgressFromLogs: true}, sim.Epoch)
	for _, job := range []*batchv1.Job{l.Start("silent"), l.Start("prints", sim.Annotated("progress", "logs"))} {
		l.NewPod(job, l.Exits("main", 0))
		l.SendJob(watch.Modified, job, sim.CompleteAt(1))
	}
	if tails := l.TakeLogs().LastPrinted; l.Want("succeeded").Data.Job.Name != "silent" || len(tails) != 1 {
		t.Errorf("the requests are %+v", tails)
	}
	l.WantAfter(2*time.Second, "succeeded")
}
