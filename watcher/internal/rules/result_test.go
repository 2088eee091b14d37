package rules_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

var asksForResult = sim.Annotated("result", "termination-message")

// answer gives the Job a Pod that succeeds.
func answer(l *sim.Leader, job *batchv1.Job, message string, changes ...sim.PodChange) *corev1.Pod {
	pod := l.NewPod(job, changes...)
	l.SendPod(watch.Modified, pod, l.ExitsWith("main", 0, message))
	return pod
}

func wantResult(l *sim.Leader, want string) event.Event {
	l.Helper()
	e := l.Want("succeeded")
	if e.Data.Result != want {
		l.Errorf("the result is %.100q, want %.100q", e.Data.Result, want)
	}
	return e
}

func listPods(l *sim.Leader, pods ...*corev1.Pod) {
	listing := l.ListPods("")
	for _, pod := range pods {
		listing.Add([]diagnose.Observation{diagnose.Read(pod, false)})
	}
	l.Collect(listing.Finish(l.NextVersion(), l.Now))
}

// unwatched is another leader, for making Pods that this one does not see.
func unwatched(l *sim.Leader) *sim.Leader { return sim.NewLeader(l.T, config.Watch{}, l.Now) }

func TestAResultIsPassedOnAsItWasWritten(t *testing.T) {
	const written = "{\"token\": \"abc\", \"rows\": 42}\r\n\x00\x1b[31m é\n"
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", asksForResult)
	answer(l, job, written)
	l.SucceedWith(job, 1)
	if e := wantResult(l, written); e.Data.Truncated || strings.Contains(e.Data.Summary, "rows") {
		t.Errorf("got %+v", e.Data)
	}
}

func TestOnlyAJobThatAsksWaitsTenSecondsForItsPod(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	plain, misspelt := l.Start("plain"), l.Start("misspelt", sim.Annotated("result", "termination-log"))
	late, never := l.Start("late", asksForResult), l.Start("never", asksForResult)
	for _, job := range []*batchv1.Job{plain, misspelt} {
		answer(l, job, "private")
		l.NewPod(job, sim.Runs("main"))
		l.SucceedWith(job, 2)
		l.Pass(2 * time.Second) // as any success does, for its cause
		wantResult(l, "")
	}
	if bad := l.JobProblems(workload.FromJob(l.Start("b", sim.Annotated("result", "true")), nil)); len(bad) != 1 || !strings.Contains(bad[0].Problem, `must be "termination-message"`) {
		t.Errorf("the problems are %v", bad)
	}

	l.SucceedWith(late, 1)
	l.SucceedWith(never, 1)
	l.Pass(9 * time.Second)
	answer(l, late, "42")
	wantResult(l, "42")
	l.WantAfter(time.Second, "succeeded")
}

func TestASuccessDoesNotWaitWhereNoResultCanCome(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	silent := l.Start("silent", asksForResult)
	answer(l, silent, "")
	l.SucceedWith(silent, 1)
	wantResult(l, "")
	l.SucceedWith(l.Start("nothing-to-do", asksForResult, func(job *batchv1.Job) { job.Spec.Completions = new(int32(0)) }), 0)
	wantResult(l, "")
	l.SucceedWith(l.Start("elsewhere", asksForResult, func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/other") }), 1)
	wantResult(l, "")

	l.SucceedWith(l.Start("unreadable", asksForResult), 1)
	l.SetFeed("", rules.PodFeed, rules.Refused, l.Now)
	l.Pass(0)
	wantResult(l, "")
}

func TestAResultSurvivesTheLeaderAndATTLOfZero(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	first, second := l.Start("pod-first", asksForResult), l.Start("job-first", asksForResult)
	l.SendPod(watch.Deleted, answer(l, first, "one"))
	l.SucceedWith(second, 1)
	l.SendJob(watch.Deleted, second)
	l.Restart(time.Hour)
	l.Pass(5 * time.Second)
	l.SucceedWith(first, 1)
	wantResult(l, "one")
	answer(l, second, "two")
	if l.Want("succeeded deleted"); l.Notices[1].Data.Result != "two" || l.Notices[2].Data.Result != "" {
		t.Errorf("got %+v", l.Notices[1:])
	}
}

func TestAMessageIsKeptOnlyUntilItsJobIsKnownNotToAsk(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	asks, plain := sim.NewJob("asks", asksForResult), sim.NewJob("plain")
	asks.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main"}}
	answer(l, asks, "42")
	answer(l, plain, "private")
	l.SendJob(watch.Added, asks)
	l.SendJob(watch.Added, plain)
	answer(l, plain, "private")
	if saved, _ := json.Marshal(l.Snapshot()); strings.Contains(string(saved), "private") {
		t.Errorf("it saves %s", saved)
	}
	l.SucceedWith(asks, 1)
	wantResult(l, "42")
}

func TestTheResultIsThatOfTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		template, named, want string
		silent                []string
	}{
		"not of an injected container":      {template: "main", want: "main"},
		"even if only the sidecar writes":   {template: "main", silent: []string{"main"}},
		"not of a known sidecar":            {template: "envoy main", want: "main"},
		"of the first worker":               {template: "other main", want: "other"},
		"of the first worker that has one":  {template: "other main", silent: []string{"other"}, want: "main"},
		"of the container that is named so": {template: "other main", named: "main", want: "main"},
	} {
		t.Run(name, func(t *testing.T) {
			l, names := sim.NewLeader(t, config.Watch{}, sim.Epoch), strings.Fields(c.template)
			job := l.Start("a", asksForResult, sim.Annotated("main-container", c.named), func(job *batchv1.Job) {
				job.Spec.Template.Spec.Containers = nil
				for _, name := range names {
					job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: name})
				}
			})
			var ends []sim.PodChange
			for _, name := range append(names, "injected") {
				ends = append(ends, l.ExitsWith(name, 0, name))
				if slices.Contains(c.silent, name) {
					ends = append(ends, l.Exits(name, 0))
				}
			}
			l.SendPod(watch.Modified, l.NewPod(job), ends...)
			l.SucceedWith(job, 1)
			wantResult(l, c.want)
		})
	}
}

func TestAFailedOrDeletedAttemptLeavesNoResult(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", asksForResult)
	l.SendPod(watch.Modified, l.NewPod(job), l.ExitsWith("main", 1, "broken"))
	deleted := l.NewPod(job, sim.Runs("main"))
	l.SendPod(watch.Modified, deleted, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(l.Stamp()) })
	l.SendPod(watch.Modified, deleted, l.ExitsWith("main", 0, "half done"))
	answer(l, job, "")
	l.Pass(time.Hour)
	l.Want("retrying:1 retrying:Deleted")
	l.SucceedWith(job, 1)
	wantResult(l, "")
}

func TestOfSeveralPodsTheLowestIndexOrElseTheLastGivesTheResult(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	indexed, queue := l.Start("indexed", asksForResult), l.Start("queue", asksForResult)
	l.SucceedWith(indexed, 4)
	answer(l, indexed, "", sim.OfIndex(0))
	for _, index := range []int{10, 2, 3} {
		l.Pass(time.Second)
		l.Want("")
		answer(l, indexed, fmt.Sprint(index), sim.OfIndex(index))
	}
	wantResult(l, "2")

	slow, earlyEnd := l.NewPod(queue), l.ExitsWith("main", 0, "seen last")
	for _, message := range []string{"first", "last", ""} {
		l.Pass(time.Second)
		answer(l, queue, message)
	}
	l.SendPod(watch.Modified, slow, earlyEnd)
	l.SucceedWith(queue, 4)
	wantResult(l, "last")
}

func TestAListOfPodsGivesTheResultAndCountsEachPodOnce(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", asksForResult)
	watched := answer(l, job, "", sim.OfIndex(2))
	missed := answer(unwatched(l), job, "listed", sim.OfIndex(1))
	listPods(l, watched, missed)
	listPods(l, watched, missed)
	l.SucceedWith(job, 3)
	l.Want("")
	answer(l, job, "later", sim.OfIndex(3))
	wantResult(l, "listed")
}

func TestACommandFindsTheResultOfARunWhoseCronJobAsks(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.ReportsAll = true
	l.Begin(state.State{})
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: "c", Annotations: map[string]string{"jobherald/result": "termination-message"}}}
	job := l.Start("a", func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	})
	l.SucceedWith(job, 1)
	listPods(l, answer(unwatched(l), job, "42"))
	l.Want("")
	l.CronJobs = append(l.CronJobs, cronJob)
	l.CatchUp()
	l.Pass(0)
	wantResult(l, "42")
}

func TestOnlyAClearlyLaterFailureOfItsSeriesEndsASuccessesWait(t *testing.T) {
	l, series := sim.NewLeader(t, config.Watch{}, sim.Epoch), sim.Annotated("series", "sums")
	finish := func(name string, end func(int) sim.JobChange) {
		l.SendJob(watch.Modified, l.Start(name, series), end(int(l.Now.Sub(sim.Epoch)/time.Second)))
	}
	job := l.Start("a", asksForResult, series)
	l.SucceedWith(job, 1)
	finish("beside", sim.CompleteAt)
	finish("failed-beside", sim.FailedAt)
	l.Want("succeeded failed")
	answer(l, job, "42")
	wantResult(l, "42")

	l.SucceedWith(l.Start("b", asksForResult, series), 1)
	l.Pass(3 * time.Second)
	finish("later", sim.FailedAt)
	l.Want("succeeded failed")
}

func TestAResultThatFillsTheLimitIsMarked(t *testing.T) {
	for _, c := range []struct {
		written, containers, want int
		isTruncated               bool
	}{{4095, 1, 4095, false}, {4096, 1, 4096, true}, {100_000, 1, 4096, true}, {3071, 4, 3071, false}, {3072, 4, 3072, true}} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", asksForResult)
		answer(l, job, strings.Repeat("x", c.written), func(pod *corev1.Pod) { pod.Spec.InitContainers = make([]corev1.Container, c.containers-1) })
		l.SucceedWith(job, 1)
		if got := wantResult(l, strings.Repeat("x", c.want)).Data.Truncated; got != c.isTruncated {
			t.Errorf("%+v: truncated is %t", c, got)
		}
	}
}

func TestNoResultMakesAnEventOver64KiB(t *testing.T) {
	l, worst := sim.NewLeader(t, config.Watch{}, sim.Epoch), strings.Repeat("<", 4095)
	job := l.Start("a", asksForResult, func(job *batchv1.Job) {
		job.Labels = map[string]string{}
		for i := range 1000 {
			job.Labels[fmt.Sprint("label-", i)] = strings.Repeat("x", 63)
		}
	})
	answer(l, job, worst)
	l.SendJob(watch.Modified, job, sim.CompleteAt(1), func(job *batchv1.Job) { job.Status.Conditions[0].Message = worst })
	e := l.Want("succeeded")
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated || !strings.HasPrefix(e.Data.Result, worst[:1000]) {
		t.Errorf("the event has %d bytes, and its result %d", len(body), len(e.Data.Result))
	}
}
